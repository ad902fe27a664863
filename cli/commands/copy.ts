import { InvalidArgumentError } from 'commander';
import type { S3Route } from '../../shared/archive/s3/s3-route.ts';
import { Settings } from '../../shared/config/settings.ts';
import { bucketAlone } from '../../shared/config/store-place.ts';
import { usage } from '../../shared/core/errors.ts';
import { printable } from '../../shared/core/text.ts';
import { formatBytes } from '../../shared/core/units.ts';
import { type Copied, copy, copyFailure } from '../../shared/jobs/copy/copy.ts';
import { storePrefixOf } from '../../shared/model/location.ts';
import { Store } from '../../shared/store/store.ts';
import { define } from '../command.ts';
import { settingOption, storeOptions } from '../flags/options.ts';
import { table } from '../process/terminal.ts';

interface Flags {
  sse?: string;
  sseKmsKeyId?: string;
  sizeOnly?: boolean;
  toFolder?: string;
  toBucket?: string;
  toTable?: string;
  toStorePrefix?: string;
  toEndpoint?: string;
  toRegion?: string;
  toProfile?: string;
}

function httpUrl(text: string): string {
  if (!/^https?:\/\//.test(text) || !URL.canParse(text)) throw new InvalidArgumentError('Give an http(s):// URL.');
  return text;
}

/** Undefined if the destination is reached as the source is. */
function routeOf({ toFolder, toTable, toEndpoint, toRegion, toProfile }: Flags): S3Route | undefined {
  if (!toEndpoint && !toRegion && !toProfile) return undefined;
  const flags = '--to-endpoint, --to-region and --to-profile';
  if (toFolder) throw usage(`${flags} are for a bucket.`, 'Leave them out, or give --to-bucket.');
  if (toTable)
    throw usage(`${flags} do not apply to a table.`, 'Leave out --to-table, and run `lifeboat reindex` there.');
  if (toProfile && !toEndpoint) {
    throw usage(
      "--to-profile gives only credentials, and they may not be for the source's S3 server.",
      'Give --to-endpoint too. For AWS, that is https://s3.REGION.amazonaws.com.',
    );
  }
  return { endpoint: toEndpoint, region: toRegion, profile: toProfile };
}

function openDestination(source: Store, flags: Flags): Store {
  const { toFolder, toBucket, toTable, toStorePrefix } = flags;
  if (Boolean(toFolder) === Boolean(toBucket))
    throw usage('This needs one destination.', 'Give either --to-folder DIR or --to-bucket NAME.');
  if (toFolder && toTable) throw usage('A folder has no table.', 'Leave out --to-table.');
  const prefix = toStorePrefix ?? storePrefixOf(source.root);
  // `false` keeps out the variables, which describe the source.
  const settings = new Settings({
    folder: toFolder || false,
    bucket: bucketAlone(toBucket ?? '', 'Give the folders as --to-store-prefix.') || false,
    table: toTable || false,
    cluster: source.cluster,
    storePrefix: prefix || false,
    // Only the destination is written to, so these, and their variables, are for it.
    sse: flags.sse,
    sseKmsKeyId: flags.sseKmsKeyId,
  });
  return Store.open(source.context, settings, { route: routeOf(flags) });
}

function describe({ from, to, snapshots, journal, kits, marks, bytes, failed }: Copied, { sizeOnly }: Flags): string {
  const rows = Object.entries({ snapshots, 'journal objects': journal, kits }).map(([name, counts]) => [
    name,
    counts.copied,
    counts.present,
    counts.pruned,
  ]);
  const counts = table([['', 'COPIED', 'ALREADY THERE', 'PRUNED THERE'], ...rows, ['marks', marks.copied, '', '']]);
  const verdict = failed.length
    ? `${to} lacks part of ${from}.`
    : `${to} is up to date with ${from}${sizeOnly ? ', going by sizes' : ''}.`;
  return `${counts}\n\nCopied and read back ${formatBytes(bytes)}. ${printable(verdict)}`;
}

export default define<Flags>({
  description:
    "Bring one cluster's backups up to date in another folder or bucket: snapshots, marks, journal and kits. Each object that is copied is checked on the way and read back; one that is already there is read back too. No backup is deleted or overwritten, and no key is needed. Run it again to resume.",
  examples: [
    'copy --folder ./backups --to-bucket my-backups',
    'copy --stack EtcdLifeboat --to-folder /mnt/archive/etcd',
    'copy --bucket my-backups --to-bucket offsite --to-endpoint https://s3.example.com --to-profile offsite',
  ],
  setup(command) {
    command
      .optionsGroup('Destination:')
      .option('--to-folder <dir>', 'copy into this directory, which is created if it is missing')
      .option('--to-bucket <name>', 'copy into this bucket, which must exist')
      .option('--to-table <name>', "that bucket's table, which is then brought up to date too")
      .option('--to-store-prefix <path>', "the folder there that holds the cluster's own (default: as in the source)")
      .option('--to-endpoint <url>', "that bucket's S3 endpoint (default: as for the source)", httpUrl)
      .option('--to-region <name>', "that bucket's region (default: as for the source)")
      .option(
        '--to-profile <name>',
        'the AWS profile that holds the credentials for --to-endpoint (default: as for the source)',
      )
      .optionsGroup('Options:')
      .option(
        '--size-only',
        'do not read what the destination already has, such as in cold storage; damage there then goes unseen',
      );
    const help = 'copy plain backups, although the backups in the destination are encrypted';
    command.addOption(settingOption('noEncryption', help).helpGroup('Destination:'));
  },
  shared: [storeOptions],
  // Here these are about the destination, and the file describes the source.
  settingsFile: (read) => read({ ignored: ['noEncryption', 'sse', 'sseKmsKeyId'] }),
  hasTwoStores: true,
  async run(cli, flags) {
    const source = await cli.store();
    const options = {
      allowPlain: cli.settings.isOn('noEncryption'),
      sizeOnly: Boolean(flags.sizeOnly),
    };
    const result = await copy(source, openDestination(source, flags), options);
    await cli.print(result, () => describe(result, flags));
    const failure = copyFailure(result.failed);
    if (failure) throw failure;
  },
});
