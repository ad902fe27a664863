import { Option } from 'commander';
import { collect } from '../../shared/core/async.ts';
import { plural, printable, someOf } from '../../shared/core/text.ts';
import { isNoise, placeText, Shortfalls } from '../../shared/jobs/inspect/object-reading.ts';
import { objectName } from '../../shared/kubernetes/object-keys.ts';
import { inApplyOrder, isRemadeElsewhere, portable } from '../../shared/kubernetes/portable.ts';
import {
  nothingSelected,
  resolveSelector,
  type Selected,
  type Selector,
  selectObjects,
} from '../../shared/kubernetes/selector.ts';
import { stateOfView, type ViewRequest, withView } from '../../shared/points/view.ts';
import type { Cli } from '../cli.ts';
import { define } from '../command.ts';
import { viewerOf, viewOptions } from '../flags/key-options.ts';
import { decoderFor, type ObjectFlags, objectArguments, objectOptions } from '../flags/object-options.ts';
import { viewRequest } from '../flags/requests.ts';
import { toJson } from '../process/terminal.ts';
import { objectTable } from '../views/object-table.ts';
import { toYaml } from '../views/object-yaml.ts';

interface Flags extends ObjectFlags, ViewRequest {
  output?: string;
  writeOut: string;
  export?: boolean;
}

/** Someone who names one kind gets all of its objects. */
function withoutRemade(cli: Cli, selector: Selector, objects: Selected[]): Selected[] {
  if (selector.resources?.length === 1) return objects;
  const isRemade = ({ decoded }: Selected) => decoded.object !== undefined && isRemadeElsewhere(decoded.object);
  const names = objects.filter(isRemade).map(({ place }) => placeText(place));
  if (names.length)
    cli.context.report.info(
      `Left out ${plural(names.length, 'object')} that a cluster makes itself: ${someOf(names)}.`,
    );
  return objects.filter((each) => !isRemade(each));
}

/** As from kubectl: an object that was asked for by name comes alone, and anything else in a List. */
function toDocument(selector: Selector, selected: Selected[], flags: Flags): unknown {
  const readable = selected.flatMap(({ decoded }) => decoded.object ?? []);
  const items = flags.export ? inApplyOrder(readable.map(portable)) : readable;
  const namesOne = selector.name !== undefined && selector.resources?.length === 1 && selector.namespace !== undefined;
  if (namesOne) return items[0];
  return { apiVersion: 'v1', items, kind: 'List', metadata: { resourceVersion: '' } };
}

const printsObjects = ({ writeOut }: Flags) => writeOut === 'json' || writeOut === 'yaml';

function toText(selector: Selector, objects: Selected[], flags: Flags): string {
  if (flags.writeOut === 'name') return objects.map(({ place }) => `${printable(objectName(place))}\n`).join('');
  if (!printsObjects(flags)) return `${objectTable(objects, flags)}\n`;
  const document = toDocument(selector, objects, flags);
  if (document === undefined) return '';
  return flags.writeOut === 'json' ? `${toJson(document, 2)}\n` : toYaml(document);
}

function reportShortfalls(cli: Cli, objects: Selected[], flags: Flags): void {
  const shortfalls = new Shortfalls();
  for (const { place, decoded } of objects) shortfalls.note(placeText(place), decoded);
  shortfalls.warn(cli.context.report);
  if (printsObjects(flags)) shortfalls.throwIfAny('the output is incomplete');
  if (objects.some(({ labelsUnknown }) => labelsUnknown))
    shortfalls.throwIfAny('the list may hold more than -l asks for');
}

export default define<Flags>({
  description:
    'List or print the Kubernetes objects in a backup, as "kubectl get" would have. With no kind, it takes everything in the namespace.',
  examples: [
    'objects -n shop',
    'objects deployment/web -n shop -o yaml --time "1h ago"',
    'objects deploy,svc -A -l app=web --file snapshot.db',
    'objects -n shop --export --encryption-config encryption.yaml > shop.yaml',
  ],
  setup: (command) =>
    command
      .usage('[options] [kind[/name]] [id]')
      .argument('[what...]', 'KIND, KIND,KIND, KIND/NAME or KIND NAME; then a snapshot id, or "latest" (the default)')
      .addOption(new Option('-o, --output <format>', 'as in kubectl').choices(['table', 'yaml', 'json', 'name']))
      .option('--export', 'leave out what the server sets, so that "kubectl apply" takes them in another cluster'),
  printsYaml: true,
  shared: [...objectOptions, ...viewOptions],
  prepare(flags) {
    const writeOut = flags.output ?? flags.writeOut;
    return { ...flags, writeOut: flags.export && writeOut === 'simple' ? 'yaml' : writeOut };
  },
  async run(cli, flags, ...args) {
    const { words, id } = objectArguments(args.flat());
    const decoder = await decoderFor(flags);
    await withView(viewerOf(cli), viewRequest(flags, id), async (view) => {
      const state = stateOfView(view);
      const selector = await resolveSelector(words, flags, state);
      const selected = await collect(selectObjects(state, selector, decoder));
      const found = selected.filter(({ place }) => !isNoise(place, selector, flags.allKinds));
      if (!found.length) throw await nothingSelected(state, selector);
      const objects = flags.export ? withoutRemade(cli, selector, found) : found;
      await cli.write(toText(selector, objects, flags));
      reportShortfalls(cli, objects, flags);
    });
  },
});
