// Turns selected objects into what another cluster accepts, and runs as the old one did.
import { collect } from '../../core/async.ts';
import { LifeboatError } from '../../core/errors.ts';
import type { Reporter } from '../../core/reporter.ts';
import { plural, printable, someOf } from '../../core/text.ts';
import { DEPENDENCY_FOLDERS, dependenciesOf } from '../../kubernetes/export/dependencies.ts';
import { type Find, isGenerated } from '../../kubernetes/export/generated.ts';
import { SIGN_OF_1_27, toCurrentAnnotations } from '../../kubernetes/export/old-annotations.ts';
import { inApplyOrder } from '../../kubernetes/export/order.ts';
import { toCurrentPodForm } from '../../kubernetes/export/pod-forms.ts';
import { moveToNamespace, namesServiceIn } from '../../kubernetes/export/rename.ts';
import { toCurrentDefinition, toCurrentVersion, toDefinedVersion } from '../../kubernetes/export/versions.ts';
import { recordAt } from '../../kubernetes/helm.ts';
import type { Decoder, KubeObject, Placed } from '../../kubernetes/object.ts';
import { builtInAt, definitionName, objectKey, parseObjectKey } from '../../kubernetes/object-keys.ts';
import { portable } from '../../kubernetes/portable.ts';
import { keysUnder } from '../../kubernetes/prefix.ts';
import { DEFINITIONS } from '../../kubernetes/resources.ts';
import type { Selected, Selector } from '../../kubernetes/selector.ts';
import type { State } from '../../model/key-range.ts';
import { keyBytes } from '../../snapshot/keyspace.ts';
import { hasFinished } from '../undo/finished-work.ts';
import { placeText, Shortfalls } from './object-reading.ts';

export interface ExportOptions {
  withDependencies?: boolean;
  withFinished?: boolean;
  onlyCrds?: boolean;
  toNamespace?: string;
}

interface Source {
  state: State;
  selector: Selector;
  decoder: Decoder;
  report: Reporter;
}

interface Item extends Selected {
  object?: KubeObject;
}

const toItem = (selected: Selected): Item => ({ ...selected, object: selected.decoded.object });
const idOf = ({ place }: Pick<Item, 'place'>) => objectKey('', place);
const isReadable = (item: Item): item is Item & Placed => item.object !== undefined;
const namesOf = (items: Pick<Item, 'place'>[]) => someOf(items.map(({ place }) => printable(placeText(place))));

/** The objects that are not selected, but may be needed, or tell something about those that are. */
async function readSurroundings(
  { state, selector: { prefix, namespace }, decoder }: Source,
  items: Item[],
): Promise<Item[]> {
  const selected = new Set(items.map(idOf));
  const definitions = new Set(items.map(({ place }) => definitionName(place)));
  const isWanted = (key: string) => {
    const place = parseObjectKey(prefix, keyBytes(key));
    if (!place || selected.has(idOf({ place }))) return false;
    if (place.folder === DEFINITIONS) return definitions.has(place.name);
    if (place.folder === 'services/specs')
      return place.namespace === namespace || selected.has(objectKey('', { ...place, folder: 'services/endpoints' }));
    return DEPENDENCY_FOLDERS.includes(place.folder) || idOf({ place }) === objectKey('', SIGN_OF_1_27);
  };
  return (await collect(state.read(keysUnder(prefix), isWanted))).flatMap((stored) => {
    const place = parseObjectKey(prefix, stored.key);
    return place ? toItem({ place, stored, decoded: decoder.decode(stored), labelsUnknown: false }) : [];
  });
}

/** Tests whether the `authored` objects cannot rely on the other cluster to make this one. */
function neededAnyway(authored: Placed[], { toNamespace }: ExportOptions): (generated: Placed) => boolean {
  const withPods = new Set(authored.filter(({ place }) => place.folder === 'pods').map(({ place }) => place.namespace));
  return ({ place: { folder, namespace, name } }) => {
    if (folder === 'namespaces') return toNamespace !== undefined;
    // A Pod is refused until its account exists, and the controller that makes that may be slower than kubectl.
    if (folder === 'serviceaccounts') return name === 'default' && withPods.has(namespace);
    // A token that the other cluster made would have another name.
    const namesIt = ({ place, object }: Placed) =>
      place.namespace === namespace && JSON.stringify(portable(object)).includes(`"${name}"`);
    return folder === 'secrets' && authored.some(namesIt);
  };
}

function withoutUnwanted({ selector, report }: Source, items: Item[], find: Find, options: ExportOptions): Item[] {
  let kept = items;
  const leaveOut = (reason: string, test: (item: Placed) => boolean) => {
    const isAskedFor = ({ place }: Item) => place.name === selector.name;
    const left = new Set<Item>(kept.filter((item) => isReadable(item) && !isAskedFor(item) && test(item)));
    if (left.size) report.info(`Left out ${plural(left.size, 'object')} ${reason}: ${namesOf([...left])}.`);
    kept = kept.filter((item) => !left.has(item));
  };
  const isNeeded = neededAnyway(
    items.filter(isReadable).filter((item) => !isGenerated(item, find)),
    options,
  );
  leaveOut('that a cluster makes itself', (item) => isGenerated(item, find) && !isNeeded(item));
  if (!options.withFinished) leaveOut('that had finished, and would run again (see --with-finished)', hasFinished);
  // With such a record, `helm upgrade` of the copy could delete the original's objects.
  if (options.toNamespace)
    leaveOut('in which Helm recorded the old namespace', ({ place }) => recordAt(place) !== undefined);
  return kept;
}

/** Changes the object in place, or says why no current form means the same. */
function toCurrentForm(
  { place, object, decoded }: Item & Placed,
  find: Find,
  readsOldAnnotations: boolean,
): string | undefined {
  if (decoded.object && decoded.removed) return `Kubernetes has removed ${decoded.removed.join(', ')}.`;
  if (place.folder === DEFINITIONS) return toCurrentDefinition(object);
  if (builtInAt(place) || !place.group) {
    const obstacle = toCurrentVersion(object) ?? toCurrentPodForm({ place, object });
    return obstacle ?? (readsOldAnnotations ? toCurrentAnnotations({ place, object }) : undefined);
  }
  const definition = find(DEFINITIONS, definitionName(place));
  return definition && toDefinedVersion(object, definition);
}

/** Moves an object to the namespace `to` in place, or says why it cannot. */
function mover({ namespace: from = '' }: Selector, to: string | undefined, known: Item[]) {
  const services = known.filter(({ place }) => place.folder === 'services/specs' && place.namespace === from);
  const names = services.map(({ place }) => place.name);
  return (each: Placed): string | undefined => {
    if (to === undefined || to === from) return undefined;
    if (each.place.namespace && namesServiceIn(each.object, from, names))
      return `Its text names a Service in ${from}, so the copy would use the original's.`;
    moveToNamespace(each, from, to);
  };
}

function sayHowToApply(report: Reporter, objects: Placed[], find: Find): void {
  const hasCustom = objects.some(({ place }) => find(DEFINITIONS, definitionName(place)));
  const first = hasCustom ? ' Custom resources need their definitions first, which --only-crds prints.' : '';
  if (objects.length) report.info(`Apply this with \`kubectl apply --server-side -f FILE\`.${first}`);
}

/** Gives `print` what can be exported, and then fails if that is not all. */
export async function exportObjects(
  source: Source,
  selected: Selected[],
  options: ExportOptions,
  print: (objects: KubeObject[], sources: Selected[]) => Promise<void>,
): Promise<void> {
  const { report, selector } = source;
  let items = selected.map(toItem);
  const surroundings = await readSurroundings(source, items);
  const known = new Map([...items, ...surroundings].map((item) => [idOf(item), item.object]));
  const find: Find = (folder, name, namespace) => known.get(objectKey('', { folder, name, namespace }));
  const readsOldAnnotations = !known.has(objectKey('', SIGN_OF_1_27));
  const move = mover(selector, options.toNamespace, [...items, ...surroundings]);

  if (options.withDependencies || options.onlyCrds) items = [...items, ...dependenciesOf(items, surroundings)];
  if (options.onlyCrds) items = items.filter(({ place }) => place.folder === DEFINITIONS);
  items = withoutUnwanted(source, items, find, options);

  const shortfalls = new Shortfalls();
  const refused: string[] = [];
  const exported: (Item & Placed)[] = [];
  for (const item of items) {
    const { place, decoded } = item;
    shortfalls.note(placeText(place), decoded);
    if (!isReadable(item)) continue;
    const object = structuredClone(item.object);
    const unfit = toCurrentForm({ ...item, object }, find, readsOldAnnotations);
    const copy = { ...item, object: portable(object) };
    const obstacle = unfit ?? move(copy);
    if (obstacle) {
      refused.push(placeText(place));
      report.warn(printable(`${placeText(place)}: ${obstacle}`));
    } else exported.push(copy);
  }

  await print(inApplyOrder(exported.map(({ object }) => object)), exported);
  sayHowToApply(report, exported, find);
  shortfalls.warn(report);
  shortfalls.throwIfAny('the output is incomplete');
  if (refused.length)
    throw new LifeboatError(
      'not-portable',
      `The output lacks what a current cluster would refuse, or run differently: ${printable(someOf(refused))}.`,
      'Print each with -o yaml in place of --export, and rewrite it by hand.',
      { details: { objects: refused } },
    );
}
