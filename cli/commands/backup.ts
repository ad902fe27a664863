import { namesOf } from '../../shared/config/table/all-rows.ts';
import { BACKUP } from '../../shared/config/table/job-rows.ts';
import { usage } from '../../shared/core/errors.ts';
import { storeSource } from '../../shared/history/store-source.ts';
import { backup, backupOptions } from '../../shared/jobs/backup/backup.ts';
import { remoteBackup } from '../../shared/jobs/backup/remote-backup.ts';
import { expectedBy, readBackups } from '../../shared/jobs/conditions/reading.ts';
import { beatOnce } from '../../shared/jobs/tell/heartbeat.ts';
import { Receiver } from '../../shared/jobs/tell/receiver.ts';
import { define } from '../command.ts';
import { addSettings, etcdOptions, recipientOptions, storeOptions } from '../flags/options.ts';
import { limitYoungHeap } from '../process/young-heap.ts';
import { manifestTable } from '../views/snapshot-views.ts';

export default define({
  description:
    'Take one backup: check that etcd has quorum, copy a snapshot to the store, and check the copy. With --stack the deployed function does this, unless a flag says where etcd is.',
  examples: [
    'backup --endpoints etcd-1,etcd-2,etcd-3 --folder ./backups',
    'backup --stack EtcdLifeboat',
    'backup --endpoints https://etcd-1:2379,https://etcd-2:2379,https://etcd-3:2379 --cacert ca.crt --cert client.crt --key client.key',
  ],
  setup: (command) => addSettings(command, [...namesOf(BACKUP), 'heartbeatUrl', 'keysElsewhere']),
  shared: [storeOptions, recipientOptions, etcdOptions],
  async run(cli) {
    limitYoungHeap();
    const heartbeat = Receiver.of(cli.settings, 'heartbeatUrl');
    const store = await cli.storeToFill();
    const deployment = await cli.deployment();
    const backupFunction = cli.namesEtcd ? undefined : deployment?.backupFunction;
    if (backupFunction && cli.choosesEncryption) {
      throw usage(
        "With --stack the deployed function takes the backup, and it encrypts as the stack's settings say.",
        'Leave out --recipient and --no-encryption, or add --endpoints to take the backup from here.',
      );
    }
    const manifest = backupFunction
      ? await remoteBackup(store, backupFunction, cli.settings.isOn('salvage'))
      : await backup(store, backupOptions(await cli.deployed()));
    await cli.print(manifest, () => manifestTable(manifest));
    const read = async () => (await readBackups(storeSource(store), expectedBy(await cli.deployed()))).reading;
    if (heartbeat) await beatOnce(store, heartbeat, read);
  },
});
