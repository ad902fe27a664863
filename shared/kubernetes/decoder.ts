// Turns a stored value into the object that kubectl shows.
import type { Decoder, Editor } from './object.ts';

export interface DecoderOptions {
  /** The path of the API server's EncryptionConfiguration. */
  encryptionConfig?: string;
}

async function loadConfig({ encryptionConfig }: DecoderOptions) {
  if (encryptionConfig === undefined) return undefined;
  const { readEncryptionConfig } = await import('./decode/encryption-config.ts');
  return readEncryptionConfig(encryptionConfig);
}

/** The schema and the parsers are large, so only a command that calls this loads them. */
export async function loadDecoder(options: DecoderOptions = {}): Promise<Decoder> {
  const { createDecoder } = await import('./decode/stored-object.ts');
  return createDecoder((await loadConfig(options))?.keys);
}

export async function loadEditor(options: DecoderOptions = {}): Promise<Editor> {
  const { createEditor } = await import('./encode/editor.ts');
  return createEditor(await loadConfig(options));
}
