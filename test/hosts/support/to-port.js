// QEMU runs this for each connection that a machine makes to the bucket. It joins that to a port on loopback.
import { connect } from 'node:net';

const socket = connect(Number(process.argv[2]), '127.0.0.1');
socket.on('error', () => process.exit(1)).on('close', () => process.stdout.end(() => process.exit(0)));
process.stdin.pipe(socket).pipe(process.stdout, { end: false });
