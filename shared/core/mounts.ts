// The file systems that this process sees. Only Linux lists them; elsewhere there are none.
import { readFile } from 'node:fs/promises';

export interface Mount {
  id: string;
  /** `major:minor` */
  device: string;
  /** The folder of that device that is mounted. It changes when that folder is moved or deleted. */
  source: string;
  point: string;
}

/** A path from mountinfo or fstab, in which a space is `\040`. */
export const unescapePath = (field: string) =>
  field.replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8)));

export async function mounts(): Promise<Mount[]> {
  const table = await readFile('/proc/self/mountinfo', 'utf8').catch(() => '');
  return (table.match(/.+/g) ?? []).map((line) => {
    const [id = '', , device = '', source = '', point = ''] = line.split(' ').map(unescapePath);
    return { id, device, source, point };
  });
}

export const mountPoints = async () => (await mounts()).map(({ point }) => point);
