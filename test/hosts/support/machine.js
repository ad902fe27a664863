// A virtual machine under QEMU's emulation. Its network ends in QEMU: all that it can reach is the tests' S3 server.
import { createServer } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { Child, output, tempDir, waitFor } from '../../../local/processes.ts';
import { debianDisk } from './disk.js';

export const ADDRESS = '10.0.2.15';
const S3 = '10.0.2.100:9000';
/** The tests' S3 server, as a machine sees it. */
export const S3_ENDPOINT = `http://${S3}`;

const fromBase64 = (text) => Buffer.from(text, 'base64').toString();

export class Machine {
  #folder = tempDir('machine');
  #s3;
  #qemu;
  #socket;
  #lines;

  /** Boots a new one, with the contents of the folder `files` in /root. */
  static async boot({ files, s3 }) {
    const machine = new Machine();
    machine.#s3 = s3;
    await output('cp', ['-r', '--sparse=always', `${debianDisk()}/.`, machine.#folder]);
    await output('tar', ['-C', files, '-chf', join(machine.#folder, 'files.tar'), '.']);
    await machine.#start();
    await machine.ok('tar --no-same-owner --no-overwrite-dir -xf /dev/vdb');
    return machine;
  }

  /** Runs a script as root, in /root, under `bash -e`. One runs at a time. */
  async run(script) {
    this.#send(script);
    const [code, stdout, stderr] = (await this.#nextLine()).split(' ');
    const result = { code: Number(code), stdout: fromBase64(stdout), stderr: fromBase64(stderr) };
    // A run takes long, so it shows where it is.
    if (process.env.LIFEBOAT_TRACE)
      process.stderr.write(`$ ${script}\n${result.stderr}${result.stdout}[exit ${code}]\n`);
    return result;
  }

  /** The output of a script that must succeed. */
  async ok(script) {
    const { code, stdout, stderr } = await this.run(script);
    if (code !== 0) throw new Error(`${script}\nexited with ${code}:\n${stderr}${stdout}`);
    return stdout.trim();
  }

  /** Runs a script until it succeeds. An emulated machine is slow, so this is patient. */
  until(script) {
    // Each start of `lifeboat` takes one of its CPUs for many seconds, and would starve the agent that it waits for.
    const pause = script.includes('lifeboat ') ? 40_000 : 5000;
    return waitFor('a script to succeed', () => this.ok(script).then(() => true), 900_000, pause);
  }

  write(path, text) {
    return this.ok(`mkdir -p "$(dirname ${path})"; echo ${Buffer.from(text).toString('base64')} | base64 -d > ${path}`);
  }

  /** QEMU is started again too, since it can hang when it resets two emulated CPUs. */
  async reboot() {
    this.#send('systemctl reboot');
    await this.#qemu.finished;
    await this.#start();
  }

  /** Pulls the plug. */
  destroy() {
    return this.#qemu.stop();
  }

  async #start() {
    const port = join(this.#folder, 'commands');
    const server = createServer().listen(port).unref();
    const toS3 = `${process.execPath} ${join(import.meta.dirname, 'to-port.js')} ${new URL(this.#s3).port}`;
    const args = [
      ['-accel', 'tcg', '-cpu', 'Westmere', '-smp', '2', '-m', '4G', '-nodefaults', '-display', 'none'],
      ['-kernel', 'vmlinuz', '-initrd', 'initrd.img', '-serial', 'stdio', '-no-reboot'],
      ['-append', 'root=/dev/vda rw console=ttyS0 net.ifnames=0 mitigations=off'],
      ['-drive', 'file=disk.img,format=raw,if=virtio,cache=unsafe'],
      ['-drive', 'file=files.tar,format=raw,if=virtio,readonly=on'],
      ['-nic', `user,model=virtio-net-pci,restrict=on,guestfwd=tcp:${S3}-cmd:${toS3}`],
      ['-device', 'virtio-rng', '-device', 'virtio-serial', '-chardev', `socket,id=commands,path=${port}`],
      ['-device', 'virtserialport,chardev=commands,name=commands'],
    ];
    server.once('connection', (socket) => {
      this.#socket = socket;
      this.#lines = createInterface({ input: socket })[Symbol.asyncIterator]();
      server.close();
    });
    this.#qemu = new Child('qemu-system-x86_64', args.flat(), { cwd: this.#folder });
    await this.#qemu.until(() => !server.listening);
    while ((await this.#nextLine()) !== 'ready');
  }

  #send(script) {
    this.#socket.write(`${Buffer.from(script).toString('base64')}\n`);
  }

  async #nextLine() {
    const { value, done } = await this.#lines.next();
    if (done) throw new Error(`The machine has stopped:\n${this.#qemu.log}`);
    return value;
  }
}
