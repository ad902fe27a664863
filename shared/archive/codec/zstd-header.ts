// A zstd frame's header (RFC 8878, 3.1.1.1): the magic number, a descriptor byte, and the fields that it announces.
import { corrupt } from '../../core/errors.ts';

const FRAME_MAGIC = 0xfd2fb528;
const DESCRIPTOR_AT = 4;
const FIELDS_AT = 5;
const DICTIONARY_BITS = 0b11;
const CHECKSUM_BIT = 0b100;
const SINGLE_SEGMENT_BIT = 0b10_0000;

/** With a byte for the window, and eight for the size of the content. */
export const MAX_FRAME_HEADER = FIELDS_AT + 1 + 8;

interface FrameHeader {
  length: number;
  /** A frame need not state it. Ours always do. */
  contentSize?: number;
  /** The memory that the frame asks for. */
  windowSize: number;
  hasChecksum: boolean;
}

export const damagedHeader = () => corrupt('A zstd frame has a damaged header.');

function readContentSize(field: Buffer): number {
  const size = field.reduceRight((sum, byte) => sum * 256 + byte, 0);
  // A two-byte field counts from 256.
  return field.length === 2 ? size + 256 : size;
}

/** `frame` may end anywhere after its header. */
export function readFrameHeader(frame: Buffer): FrameHeader {
  if (frame.length < FIELDS_AT || frame.readUInt32LE(0) !== FRAME_MAGIC) throw damagedHeader();
  const descriptor = frame.readUInt8(DESCRIPTOR_AT);
  if (descriptor & DICTIONARY_BITS) throw corrupt('A zstd frame needs a dictionary.');

  // A single segment is held whole. Any other frame first has a byte that describes its window.
  const isSingleSegment = (descriptor & SINGLE_SEGMENT_BIT) !== 0;
  const sizeAt = isSingleSegment ? FIELDS_AT : FIELDS_AT + 1;
  // The descriptor's top two bits choose how many bytes hold the size of the content.
  const sizeWidths = [isSingleSegment ? 1 : 0, 2, 4, 8];
  const length = sizeAt + (sizeWidths[descriptor >> 6] ?? 0);
  if (frame.length < length) throw damagedHeader();

  const size = readContentSize(frame.subarray(sizeAt, length));
  return {
    length,
    contentSize: length > sizeAt ? size : undefined,
    windowSize: isSingleSegment ? size : 1024 * 2 ** (frame.readUInt8(FIELDS_AT) >> 3),
    hasChecksum: (descriptor & CHECKSUM_BIT) !== 0,
  };
}
