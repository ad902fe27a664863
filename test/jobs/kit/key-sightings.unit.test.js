import protobuf from 'protobufjs';
import { expect, test } from 'vitest';
import { collect } from '../../../shared/core/async.ts';
import { KeySightings } from '../../../shared/jobs/kit/key-sightings.ts';

test.each([2, 0x18, 0x2a, 128, 2 ** 40 + 5])(
  'a value of revision %d is seen wherever a block ends',
  async (revision) => {
    const record = protobuf.Writer.create().uint32(0x0a).string('/registry/secrets/shop/one');
    record.uint32(0x10).int64(0x18).uint32(0x18).int64(revision).uint32(0x20).int64(0x20);
    record.uint32(0x2a).string(`k8s:enc:aescbc:v1:key-2026-01-01T10:20:30Z:${'x'.repeat(30)}`);
    const bytes = Buffer.concat([Buffer.alloc(400), record.finish(), Buffer.alloc(revision % 2 ? 32 : 400)]);
    for (let end = 0; end < bytes.length; end++) {
      const sightings = new KeySightings();
      await collect(sightings.watch([bytes.subarray(0, end), bytes.subarray(end)]));
      expect(sightings.revisions.get('aescbc:v1:key-2026-01-01T10:20:30Z')).toEqual(new Set([revision]));
      expect(sightings.revisions.size).toBe(1);
    }
  },
);
