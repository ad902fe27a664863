// A value whose metadata can be read, but not the rest.
import { expect, test } from 'vitest';
import { encodeMessage } from '../../../shared/core/protobuf.ts';
import { readingOnce } from '../../../shared/jobs/ui/stored-present.ts';
import { controllerOf, Ownership, ownersOf, placeOf, toStored } from '../../../shared/jobs/undo/objects.ts';
import { relinked, withLivingOwners } from '../../../shared/jobs/undo/owner-links.ts';
import { createEditor } from '../../../shared/kubernetes/encode/editor.ts';

const editor = createEditor();
const message = (fields) =>
  encodeMessage(Object.entries(fields).map(([number, value]) => [Number(number), Buffer.from(value)]));

function stored(path, value, decoder = editor) {
  const key = Buffer.from(`/registry/${path}`);
  return toStored(placeOf('/registry/', key), { key, value: Buffer.from(value), modRevision: 2n }, decoder);
}

const CONTROLLER = Buffer.concat([message({ 1: 'ReplicaSet', 3: 'web', 4: 'web' }), encodeMessage([[6, 1n]])]);
const CUT_SPEC = [0x0a, 0x7f];

function pod(metadata, spec, decoder) {
  const body = message({ 1: message({ 1: 'a', ...metadata }), 2: spec });
  const envelope = message({ 1: message({ 1: 'v1', 2: 'Pod' }), 2: body });
  return stored('pods/shop/a', Buffer.concat([Buffer.from('k8s\0'), envelope]), decoder);
}
const damagedPod = (decoder) => pod({ 13: CONTROLLER }, CUT_SPEC, decoder);

test.each([
  ['a command', editor],
  ['the page', readingOnce({ editor })],
])('%s finds the same owners, whether or not it has tried to read the rest', (_, decoder) => {
  const [untried, tried] = [damagedPod(decoder), damagedPod(decoder)];
  expect(tried.object).toBeUndefined();
  for (const each of [untried, tried]) {
    expect(controllerOf(each)).toMatchObject({ uid: 'web' });
    expect(ownersOf(each)).toEqual([controllerOf(each)]);
  }
});

test('its references are never edited', () => {
  const damaged = damagedPod();
  expect(withLivingOwners(damaged, new Ownership(new Map()), { editor })).toBe(damaged);

  const owner = stored('replicasets/shop/web', '{"apiVersion":"apps/v1","kind":"ReplicaSet","metadata":{"uid":"web"}}');
  const live = new Ownership(new Map([[owner.id, owner]]));
  const [whole, orphan] = [pod({ 13: CONTROLLER }, []), pod({}, [])];
  expect(ownersOf(relinked(whole, orphan, live, { editor }))).toHaveLength(1);
  expect(relinked(damaged, orphan, live, { editor })).toBeUndefined();
  expect(relinked(whole, pod({}, CUT_SPEC), live, { editor })).toBeUndefined();
});
