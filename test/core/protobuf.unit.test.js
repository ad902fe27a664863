import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { encodeMessage, FieldReader } from '../../shared/core/protobuf.ts';

function fieldsIn(parts) {
  const fields = [];
  const field = new FieldReader(parts);
  while (field.next()) fields.push([field.number, field.value()]);
  return fields;
}

test('what protobufjs writes is read back exactly, wherever the message is cut', async () => {
  const integer = fc
    .integer({ min: 0, max: 63 })
    .chain((bits) => fc.bigInt(-(2n ** BigInt(bits)), 2n ** BigInt(bits) - 1n));
  const bytes = fc.uint8Array({ maxLength: 200, size: 'max' }).map((each) => Buffer.from(each));
  const field = fc.tuple(fc.integer({ min: 1, max: 2 ** 29 - 1 }), fc.oneof(integer, bytes));
  const property = fc.property(fc.array(field), fc.nat(), (fields, place) => {
    const message = encodeMessage(fields);
    const cut = place % (message.length + 1);
    expect(fieldsIn([message.subarray(0, cut), message.subarray(cut)])).toEqual(fields);
  });
  await fc.assert(property, { numRuns: 500, seed: 1 });
});

test.each([
  ['the field number 0', '0001'],
  ['a field number above the highest', '888080801001'],
  ['a number that does not end', '0880'],
  ['a number of eleven bytes', `08${'80'.repeat(10)}01`],
  ['bytes that are cut short', '0a0501'],
  ['a fixed-width number that is cut short', '0d0102'],
  ['a group', '0b0c'],
])('%s is refused', (_, hex) => {
  expect(() => fieldsIn([Buffer.from(hex, 'hex')])).toThrow(RangeError);
});
