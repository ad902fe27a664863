// Where Kubernetes' keys begin. That is the API server's --etcd-prefix, which only the keys themselves tell.
import { posix } from 'node:path';
import { LifeboatError, usage } from '../core/errors.ts';
import { shellWord, someOf } from '../core/text.ts';
import { eachName, exactly, type KeyRange, type State } from '../model/key-range.ts';
import type { Bolt } from '../snapshot/bolt.ts';
import { eachRecord, keyBytes } from '../snapshot/keyspace.ts';
import { builtInAt, parseObjectKey } from './object-keys.ts';

const DEFAULT_PREFIX = '/registry/';
export const OPENSHIFT_PREFIX = '/kubernetes.io/';
/** Every API server makes this namespace, and refuses to delete it. */
const MARKER = '/namespaces/kube-system';
const USUAL_PREFIXES = [DEFAULT_PREFIX, OPENSHIFT_PREFIX];
const markerUnder = (prefix: string) => prefix + MARKER.slice(1);
export const USUAL_MARKERS = USUAL_PREFIXES.map((prefix) => Buffer.from(markerUnder(prefix)));
const MAX_PREFIXES_SHOWN = 20;

const LOOK_AT_KEYS =
  "Check that this is the right cluster. `lifeboat keys --summary` shows what a backup holds, and --etcd-prefix takes the API server's own setting.";

export const keysUnder = (prefix: string): KeyRange => ({ key: Buffer.from(prefix), prefix: true });

/** The API server puts a slash before any prefix. */
export const ANY_PREFIX = keysUnder('/');

const isMarker = (name: string) => name.endsWith(MARKER) && name.startsWith('/');

/** Everything lies under "/", so that prefix hides no other. */
const liesInside = (inner: string, outer: string) => outer !== '/' && inner !== outer && inner.startsWith(outer);

/** Gathers what keys tell of the prefixes, from any number of states and changes. */
export class PrefixSearch {
  readonly #chosen?: string;
  readonly #marked = new Set<string>();
  #chosenHasObject = false;
  #defaultHasObject = false;
  #defaultHasBuiltIn = false;

  /** `chosen` is --etcd-prefix, as kube-apiserver takes it. */
  constructor(chosen?: string) {
    this.#chosen = chosen ? posix.join('/', chosen, '/') : undefined;
  }

  static async in(states: State[], chosen?: string): Promise<PrefixSearch> {
    const search = new PrefixSearch(chosen);
    for (const state of states) await search.look(state);
    return search;
  }

  /** `name` is a key as latin1 text. */
  note(name: string): void {
    if (isMarker(name)) this.#marked.add(`${keyBytes(name.slice(0, -MARKER.length))}/`);
    if (this.#chosen) this.#chosenHasObject ||= parseObjectKey(this.#chosen, keyBytes(name)) !== undefined;
    const place = this.#defaultHasBuiltIn ? undefined : parseObjectKey(DEFAULT_PREFIX, name);
    if (!place) return;
    this.#defaultHasObject = true;
    this.#defaultHasBuiltIn = builtInAt(place) !== undefined;
  }

  /** It reads no value, and does not list the keys under a usual prefix, which are nearly all that there are. */
  async look(state: State): Promise<void> {
    const note = (name: string) => this.note(name);
    for (const prefix of this.#chosen ? [this.#chosen] : USUAL_PREFIXES) {
      await eachName(state, exactly(markerUnder(prefix)), note);
      if (!this.#marked.has(prefix)) continue;
      if (!this.#chosen) await eachName(state, ANY_PREFIX, note, keysUnder(prefix));
      return;
    }
    await eachName(state, ANY_PREFIX, note);
  }

  get hasAny(): boolean {
    return this.#defaultHasObject || this.#marked.size > 0;
  }

  /** In order, each with a slash at both ends. */
  get found(): string[] {
    const all = new Set(this.#marked);
    // A part of a cluster's data may lack kube-system.
    if (this.#defaultHasBuiltIn || (this.#defaultHasObject && !all.size)) all.add(DEFAULT_PREFIX);
    // An object's key can end like the marker, as that of a ConfigMap "kube-system" in a namespace "namespaces" does.
    const prefixes = [...all];
    return prefixes.filter((inner) => !prefixes.some((outer) => liesInside(inner, outer))).sort();
  }

  /** For a reader that must start before it has seen every key. It reads again if this changes. */
  get likeliest(): string {
    const [only = DEFAULT_PREFIX, another] = this.found;
    return this.#chosen ?? (another ? DEFAULT_PREFIX : only);
  }

  /** The one prefix that is meant. It throws if there is none, or if there are several and none was chosen. */
  choose(): string {
    const { found } = this;
    const chosen = this.#chosen;
    const [only, another] = found;
    const list = someOf(found.map(shellWord), MAX_PREFIXES_SHOWN);
    if (chosen) {
      // Read from too far up or down, another prefix's keys still look like objects.
      const overlaps = found.some(
        (other) => other !== chosen && (other.startsWith(chosen) || liesInside(chosen, other)),
      );
      if (this.#marked.has(chosen) || (this.#chosenHasObject && !overlaps)) return chosen;
      const hint = only ? `There are some under ${list}. Give that to --etcd-prefix.` : LOOK_AT_KEYS;
      throw new LifeboatError('not-found', `There are no Kubernetes objects under the prefix ${chosen}.`, hint);
    }
    if (another)
      throw usage(
        `This etcd holds ${found.length} Kubernetes clusters, under ${list}.`,
        'Choose one with --etcd-prefix.',
      );
    if (only) return only;
    throw new LifeboatError(
      'not-found',
      `No Kubernetes data was found: no object lies under ${DEFAULT_PREFIX}, and no key ends in ${MARKER}.`,
      LOOK_AT_KEYS,
    );
  }
}

export async function holdsKubernetes(bolt: Bolt, maxRecords = Number.POSITIVE_INFINITY): Promise<boolean> {
  const search = new PrefixSearch();
  let records = 0;
  await eachRecord(bolt, (name) => {
    search.note(name);
    return !search.hasAny && ++records < maxRecords;
  });
  return search.hasAny;
}
