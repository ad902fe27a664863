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

try {
  await deploy(stack, process.argv.slice(2));
  await exercise(stack);
} catch (error) {
  fail(error);
}
try {
  await remove(stack);
} catch (error) {
  fail(`${stack} is not fully removed, and its bucket may hold your data. ${messageOf(error)}`);
}
if (!process.exitCode) console.log('Passed. Everything that it made is removed; KMS deletes the key in 7 days.');
