// A lifeboat that runs with neither Node nor npm, for the commands that copy one to a host.
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import type { Context } from '../../shared/core/context.ts';
import { LifeboatError, usage } from '../../shared/core/errors.ts';

const OR_NAME_ONE = 'Or set LIFEBOAT_EXECUTABLE to an executable of this release that was built elsewhere.';

function build({ signal, report }: Context): Promise<string> {
  report.info('Building the executable from this Node.');
  const folder = mkdtempSync(join(tmpdir(), 'lifeboat-executable-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  // This code runs from dist/cli/.
  const builder = join(import.meta.dirname, '..', 'build-exe.mjs');
  return new Promise((done, fail) => {
    execFile(process.execPath, [builder, folder], { signal }, (cause, _, stderr) => {
      if (!cause) return done(join(folder, 'lifeboat'));
      if (signal.aborted) return fail(signal.reason);
      const [reason, ...next] = stderr.trim().split('\n');
      fail(new LifeboatError('tool-missing', reason || cause.message, [...next, OR_NAME_ONE].join(' '), { cause }));
    });
  });
}

/** The one that the user names, this process's own file, or else one that is built now and lasts as long as this process. */
export async function executablePath(context: Context): Promise<string> {
  const named = process.env.LIFEBOAT_EXECUTABLE;
  if (named && !statSync(named, { throwIfNoEntry: false })?.isFile())
    throw usage(
      `LIFEBOAT_EXECUTABLE names ${named}, which is not a file.`,
      'Correct it, or unset it to have one built.',
    );
  if (named) return resolve(named);
  return process.getBuiltinModule('node:sea').isSea() ? process.execPath : build(context);
}
