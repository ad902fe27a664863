// One round: what it builds, what goes wrong, and the command that is to undo it. The seed decides all three.

import type { Json } from '../../local/template.ts';
import { type Dice, diceFor } from '../dice.ts';
import { BASICS, LARGE_ACCIDENTS, type LargeAccident } from './large.ts';
import { keyOf, kindFor } from './objects.ts';
import { dropVolumeObject, PARTS, type Part } from './parts.ts';
import type { Plane } from './plane.ts';
import { Scene } from './scene.ts';

const NAMESPACE_MISHAPS = ['is deleted', 'is made again', 'is deleted after a volume object'];

/** Rounds take these in turn as their main accident, so that a short run meets many. */
const ACCIDENTS = [
  ...Object.entries(PARTS).flatMap(([part, { mishaps }]) => Object.keys(mishaps).map((mishap) => ({ part, mishap }))),
  ...[...NAMESPACE_MISHAPS, ...NAMESPACE_MISHAPS].map((mishap) => ({ part: 'namespace', mishap })),
];

function shuffled<T>(items: T[], dice: Dice): T[] {
  const ranked = items.map((item) => ({ item, rank: dice.random() }));
  return ranked.sort((a, b) => a.rank - b.rank).map(({ item }) => item);
}

function wordsFor(object: Json): string[] {
  const { name, namespace } = object.metadata;
  const kind = object.kind === 'Widget' ? `widgets.${namespace}.example.com` : object.kind.toLowerCase();
  return [`${kind}/${name}`, ...(namespace ? ['-n', namespace] : [])];
}

export class Round {
  readonly number: number;
  readonly scene: Scene;
  readonly story: string[] = [];
  readonly #other: Scene;
  readonly #dice: Dice;
  readonly #accident: (typeof ACCIDENTS)[number];
  readonly #parts: [string, Part][];
  readonly #large?: LargeAccident;
  #targets: Json[] = [];
  #ownCommand?: string[];

  constructor(plane: Plane, seed: number, number: number, isLarge = false) {
    const dice = diceFor(seed * 100_003 + number);
    const accident = shuffled(ACCIDENTS, diceFor(seed))[(number - 1) % ACCIDENTS.length];
    if (!accident) throw new Error('Rounds count from 1.');
    const needed = [accident.part, ...(accident.part === 'namespace' ? ['claim', 'secret'] : [])];
    if (isLarge) needed.push(...BASICS);
    this.#large = isLarge ? LARGE_ACCIDENTS[(number - 1) % LARGE_ACCIDENTS.length] : undefined;
    this.number = number;
    this.scene = new Scene(plane, `r${number}`, dice.pick(['Delete', 'Retain']));
    this.#other = new Scene(plane, `r${number}-other`, 'Retain');
    this.#dice = dice;
    this.#accident = accident;
    this.#parts = Object.entries(PARTS).filter(([name]) => dice.random() < 0.3 || needed.includes(name));
    this.story.push(`It has ${this.#parts.map(([name]) => name).join(', ')}, with the policy ${this.scene.policy}.`);
  }

  /** A key or a command belongs to the round that it names, as in /r12/ or r12-data-0, or else to all. */
  isAbout = (text: string) => Number(text.match(/[/. ]r(\d+)\b/)?.[1] ?? this.number) === this.number;

  async build(): Promise<void> {
    await this.#other.open();
    await PARTS.secret.build(this.#other);
    await this.#furnish();
    await this.#large?.prepare?.(this.scene);
  }

  async #furnish(): Promise<void> {
    await this.scene.open();
    await Promise.all(this.#parts.map(([, part]) => part.build(this.scene)));
  }

  async goWrong(): Promise<void> {
    if (this.#large) {
      this.story.push(this.#large.story);
      this.#ownCommand = await this.#large.happen(this.scene, () => this.#furnish());
      return;
    }
    const { part, mishap } = this.#accident;
    if (part === 'namespace') return this.#loseNamespace(mishap);
    for (const [name, { mishaps }] of this.#parts) {
      if (name !== part && this.#dice.random() < 0.4) continue;
      const chosen = name === part ? mishap : this.#dice.pick(Object.keys(mishaps));
      this.story.push(`The ${name} ${chosen}.`);
      const targets = await mishaps[chosen]?.(this.scene, this.#other);
      if (name === part) this.#targets = targets ?? [];
    }
  }

  async #loseNamespace(mishap: string): Promise<void> {
    const namespace = this.scene.ref('Namespace', this.scene.namespace);
    this.story.push(`The namespace ${mishap}.`);
    this.#targets = [namespace];
    if (mishap.endsWith('volume object')) await dropVolumeObject(this.scene);
    await this.scene.remove(namespace);
    if (mishap === 'is made again') await this.#furnish();
  }

  /** `point` names the backup, and `isLive` says which keys exist after the accident. */
  command(point: string[], isLive: (key: string) => boolean): string[] {
    if (this.#ownCommand) return [...this.#ownCommand, '--encryption-config', this.scene.plane.encryptionConfig];
    const { pick, random } = this.#dice;
    const target = pick(this.#targets);
    const { namespace, name } = target.metadata;
    const extra = random() < (name.includes('extra') ? 1 : 0.25) ? ['--delete-extra'] : [];
    const whole = ['revert', '-n', this.scene.namespace, ...point, ...extra];
    const named = ['revert', ...wordsFor(target), ...point, ...extra];
    const prefix = namespace ? `/registry/${kindFor(target).folder}/${namespace}/` : keyOf(target);
    const raw = ['revert', '--prefix', prefix, ...point, ...extra];
    const undelete = ['undelete', ...wordsFor(target), ...(random() < 0.5 ? point : [])];

    let choices = [named, raw, ...(namespace ? [whole, whole] : [])];
    if (target.kind === 'Namespace') choices = [whole, undelete, undelete];
    else if (!isLive(keyOf(target))) choices.push(undelete, undelete, undelete);
    else if (this.#accident.mishap.includes('made again')) choices.push(undelete);
    return [...pick(choices), ...(random() < 0.6 ? ['--encryption-config', this.scene.plane.encryptionConfig] : [])];
  }
}
