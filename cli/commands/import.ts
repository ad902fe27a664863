import { statIfExists } from '../../shared/core/files.ts';
import { discardIfUnused } from '../../shared/jobs/import/discard-folder.ts';
import { importBackups } from '../../shared/jobs/import/import.ts';
import type { ImportOptions } from '../../shared/jobs/import/import-snapshot.ts';
import type { Cli } from '../cli.ts';
import { define } from '../command.ts';
import { identityOptions, recipientOptions, storeOptions } from '../flags/options.ts';
import { table } from '../process/terminal.ts';

async function importInto(cli: Cli, source: string, options: ImportOptions) {
  const store = await cli.wholeStore();
  const { kind, name } = store.archive.location;
  const isNewFolder = kind === 'folder' && !(await statIfExists(name));
  await store.createIfFolder();
  try {
    return await importBackups(store, source, options);
  } catch (error) {
    if (isNewFolder) await discardIfUnused(store);
    throw error;
  }
}

export default define<ImportOptions>({
  description:
    "Copy other tools' backups into the store. This reads plain, gzip, zlib and zstd snapshots, every snapshot in a zip or tar archive, and Gardener's full and delta snapshots. Each is dated by its name or folders, or else by its modification time and revision. With --identity it also reads age files, such as talos-backup's. The source is never changed, and importing twice adds nothing.",
  examples: [
    'import /var/lib/rancher/k3s/server/db/snapshots',
    'import etcd-data.tar.gz --skip-hash-check',
    'import s3://old-backups/shoot/v2/',
    'import s3://talos-backups/prod/ --identity talos.key',
  ],
  setup: (command) =>
    command
      .argument('<source>', 'a file, a folder, or s3://bucket/prefix')
      .option('--no-pin', 'do not pin the imported snapshots, so the next prune may remove the old ones')
      .option(
        '--skip-hash-check',
        'accept a copy of the file member/snap/db, which has no checksum, if its structure is sound',
      ),
  shared: [storeOptions, identityOptions, recipientOptions],
  async run(cli, flags, source = '') {
    const manifests = await importInto(cli, source, flags);
    const rows = manifests.map(({ id, revision, liveKeys, imported }) => [id, revision, liveKeys, imported?.source]);
    await cli.print(manifests, () => table([['ID', 'REVISION', 'KEYS', 'FROM'], ...rows]));
  },
});
