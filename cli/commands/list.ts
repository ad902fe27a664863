import { collect } from '../../shared/core/async.ts';
import { formatBytes } from '../../shared/core/units.ts';
import type { Listed } from '../../shared/model/manifest.ts';
import { define } from '../command.ts';
import { sourceOptions, wholeNumber } from '../flags/options.ts';
import { ago, table } from '../process/terminal.ts';

function rowOf(manifest: Listed) {
  const { id, createdAt, revision, liveKeys, size, timeline, grade, imported, encryption, flags = [] } = manifest;
  const safety = manifest.beforeRevertTo && 'safety backup';
  const state = [grade, safety, encryption && 'encrypted', imported && 'imported', ...flags].filter(Boolean);
  return [id, ago(createdAt), revision, liveKeys, formatBytes(size), timeline, state.join(', ')];
}

export default define<{ limit?: bigint }>({
  description: 'List the snapshots, newest first.',
  examples: ['list --stack EtcdLifeboat', 'list --bucket my-backups --limit 5 -w json'],
  setup: (command) => command.option('--limit <count>', 'list only this many of the newest', wholeNumber),
  shared: [sourceOptions],
  async run(cli, { limit }) {
    const source = await cli.source();
    const manifests = await collect(source.list(), Number(limit) || undefined);
    if (!manifests.length) source.report.info(await cli.withOtherClusters(`There are no snapshots of ${source.name}.`));
    const rows = manifests.map(rowOf);
    await cli.print(manifests, () =>
      rows.length ? table([['ID', 'TAKEN', 'REVISION', 'KEYS', 'SIZE', 'TIMELINE', 'STATE'], ...rows]) : '',
    );
  },
});
