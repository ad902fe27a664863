// `npm run smoke:aws -- -c endpoints=…`: a whole life cycle in a real account, against the caller's etcd.
import { randomBytes } from 'node:crypto';
import { prepareAws } from '../../cli/process/prepare-aws.ts';
import { messageOf } from '../../shared/core/errors.ts';
import { deploy, exercise, remove } from './steps.ts';

await prepareAws();
const stack = `EtcdLifeboatSmoke-${randomBytes(4).toString('hex')}`;
const fail = (error: unknown) => {
  console.error(`FAILED: ${messageOf(error)}`);
  process.exitCode = 1;
};

const interruption = new AbortController();
for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
  // In place of the exit that local/processes.ts sets up. One Ctrl-C arrives several times, since npm passes it on too.
  process.removeAllListeners(name).on(name, () => {
    if (!interruption.signal.aborted) console.error(`Stopped by ${name}. Please wait until ${stack} is removed.`);
    interruption.abort();
  });
}

try {
  await deploy(stack, process.argv.slice(2), interruption.signal);
  await exercise(stack, interruption.signal);
} catch (error) {
  fail(interruption.signal.aborted ? 'It was stopped before its end.' : error);
}
try {
  await remove(stack);
} catch (error) {
  fail(`${stack} is not fully removed, and its bucket may hold your data. ${messageOf(error)}`);
}
if (!process.exitCode) console.log('Passed. Everything that it made is removed; KMS deletes the key in 7 days.');
