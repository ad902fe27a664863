// Where the single executable is, for a command that copies it to other hosts.
import { statSync } from 'node:fs';
import { join } from 'node:path';

const modified = (path: string) => statSync(path, { throwIfNoEntry: false })?.mtimeMs;

/** This process's own file if it is the single executable, or else the one that `npm run build:exe` made of this code. */
export function executablePath(): string | undefined {
  if (process.getBuiltinModule('node:sea').isSea()) return process.execPath;

  // This code runs from dist/cli/.
  const executable = join(import.meta.dirname, '..', '..', 'build', 'lifeboat');
  const executableTime = modified(executable);
  const buildTime = modified(join(import.meta.dirname, 'main.js'));
  if (executableTime === undefined || buildTime === undefined) return undefined;
  // An older one may not understand the plan that this code writes.
  return executableTime >= buildTime ? executable : undefined;
}
