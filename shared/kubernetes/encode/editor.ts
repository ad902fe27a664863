import { decrypt } from '../decode/decrypt.ts';
import type { EncryptionConfig } from '../decode/encryption-config.ts';
import { createDecoder } from '../decode/stored-object.ts';
import type { Editor, Value } from '../object.ts';
import { openValue } from './drafts.ts';
import { seal } from './sealing.ts';

/** `config` is undefined when no encryption configuration was given. */
export function createEditor(config?: EncryptionConfig): Editor {
  function open(stored: Value, only?: string[]) {
    const plain = decrypt(stored, config?.keys);
    if (!Buffer.isBuffer(plain)) throw new Error(plain.problem);
    return openValue(plain, only);
  }
  return {
    ...createDecoder(config?.keys),
    draftOf: (stored) => open(stored).draft,
    edit(stored, change, only) {
      const { draft, toBytes } = open(stored, only);
      change(draft);
      return toBytes();
    },
    seal: (old, facts, edited) => seal(old, facts, config, edited),
  };
}
