// Kubernetes keeps a sample of each kind, with every field filled, as protobuf and as JSON. Debian packages them.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { KUBERNETES_SOURCES, kubernetesSource } from '../../scripts/programs.mjs';
import { setField } from '../../shared/jobs/undo/kind-rules.ts';
import { toStored } from '../../shared/jobs/undo/objects.ts';
import { edited, withFields } from '../../shared/jobs/undo/reverted.ts';
import { BuiltInKinds, UnknownKind } from '../../shared/kubernetes/decode/built-in-kinds.ts';
import { Trail } from '../../shared/kubernetes/decode/plain-data.ts';
import schema from '../../shared/kubernetes/decode/schema.json' with { type: 'json' };
import { loadDecoder, loadEditor } from '../../shared/kubernetes/decoder.ts';
import { damaged, expectObjectOrProblem } from '../support/damaged-values.js';
import { forAll } from '../support/property.js';

const kinds = new BuiltInKinds(schema);
const minorOf = (release) => Number(release.split('.')[1]);

/**
 * Debian packages only some releases, so the schema lacks the alpha features that came and went in the others.
 * These samples hold such a kind or field, and the decoder must say so.
 */
const LOST_ALPHAS = {
  1.31: [/^resource\.k8s\.io\.v1alpha3\.(DeviceClass|PodSchedulingContext|ResourceClaim|ResourceClaimTemplate)$/],
  1.33: [/^resource\.k8s\.io\.v1alpha3\.(DeviceTaintRule|ResourceClaim|ResourceClaimTemplate|ResourceSlice)$/],
  1.34: [/^resource\.k8s\.io\.v1alpha3\.DeviceTaintRule$/, /^certificates\.k8s\.io\.v1alpha1\.PodCertificateRequest$/],
  1.35: [/^scheduling\.k8s\.io\.v1alpha1\.Workload$/],
};

function releasesIn(suite) {
  const { root, release } = kubernetesSource(suite);
  const data = join(root, 'api/testdata');
  return readdirSync(data).map((folder) => ({
    dir: join(data, folder),
    release: folder === 'HEAD' ? release : folder.match(/\d+\.\d+/)[0],
  }));
}

// Debian sid moves on. A release that is newer than the schema calls for scripts/kubernetes-schema.mjs.
const RELEASES = KUBERNETES_SOURCES.flatMap(releasesIn).filter(
  ({ release }) => minorOf(release) <= minorOf(schema.release),
);

/** A WatchEvent has no kind in its envelope, and is never stored. */
const samplesIn = (dir) =>
  readdirSync(dir)
    .filter((file) => file.endsWith('.pb') && !/after_roundtrip|WatchEvent/.test(file))
    .map((file) => join(dir, basename(file, '.pb')));

function read(sample) {
  const trail = new Trail();
  try {
    return { object: kinds.read(readFileSync(`${sample}.pb`), trail), unknown: [...trail.notes] };
  } catch (error) {
    if (!(error instanceof UnknownKind)) throw error;
    return { unknown: [error.message] };
  }
}

/** The sample as its own release prints it, and as a later one does if that differs. */
const answersTo = (sample) =>
  [`${sample}.json`, `${sample}.after_roundtrip.json`]
    .filter((path) => existsSync(path))
    .map((path) => JSON.parse(readFileSync(path, 'utf8')));

test("the samples include the schema's own release, and older ones", () => {
  expect(RELEASES.map(({ release }) => release)).toEqual(expect.arrayContaining(['1.32', schema.release]));
});

test.each(RELEASES)('each sample of Kubernetes $release decodes to its JSON', ({ dir, release }) => {
  const samples = samplesIn(dir);
  expect(samples.length).toBeGreaterThan(150);
  for (const sample of samples) {
    const name = basename(sample);
    const { object, unknown } = read(sample);
    const answers = answersTo(sample);
    if (unknown.length === 0) {
      expect(answers, name).toContainEqual(object);
      continue;
    }
    const isExpected = LOST_ALPHAS[release]?.some((pattern) => pattern.test(name));
    expect(isExpected, `${name} reports ${unknown}`).toBe(true);
    // The rest of such an object is still right.
    if (object) expect(answers.at(-1), name).toMatchObject(object);
  }
});

test('a damaged sample gives an object or a problem, and never an exception', async () => {
  const decoder = await loadDecoder();
  const values = samplesIn(RELEASES[0].dir).map((sample) => readFileSync(`${sample}.pb`));
  const outcomes = new Set();
  await forAll(3000, [damaged(fc.constantFrom(...values))], (value) => {
    outcomes.add(expectObjectOrProblem(decoder, value));
  });
  expect([...outcomes].sort()).toEqual(['object', 'problem']);
});

test.each(RELEASES)('each sample of Kubernetes $release survives an edit byte for byte', async ({ dir }) => {
  const editor = await loadEditor();
  const readable = samplesIn(dir).filter((sample) => read(sample).object);
  expect(readable.length).toBeGreaterThan(150);
  for (const sample of readable) {
    const value = readFileSync(`${sample}.pb`);
    expect(editor.edit({ value }, () => {}).equals(value), basename(sample)).toBe(true);
  }
});

test('an edit that reads only the status gives what an edit of the whole sample gives', async () => {
  const editor = await loadEditor();
  const samples = samplesIn(RELEASES[0].dir).filter((sample) => read(sample).object?.status);
  expect(samples.length).toBeGreaterThan(50);
  for (const sample of samples) {
    const kv = { key: Buffer.from('key'), value: readFileSync(`${sample}.pb`), modRevision: 1n };
    const stored = toStored({ folder: 'samples', name: 'one' }, kv, editor);
    const whole = edited(stored, editor, (draft) => setField(draft, ['status'], {}));
    const quick = withFields(stored, editor, [[['status'], {}]]);
    expect(whole.kv.value.length, basename(sample)).toBeLessThan(kv.value.length);
    expect([quick.kv, quick.object], basename(sample)).toEqual([whole.kv, whole.object]);
  }
});
