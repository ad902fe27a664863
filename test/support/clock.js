import { writeFileSync } from 'node:fs';
import { scratch } from './world.js';

/** The environment of a Node program whose clock is off by `ms`. */
export function clockOffBy(ms) {
  const file = scratch('clock.cjs');
  writeFileSync(
    file,
    `const TrueDate = Date;
    globalThis.Date = class extends TrueDate {
      constructor(...args) { super(...(args.length ? args : [Date.now()])); }
      static now() { return TrueDate.now() + ${ms}; }
    };`,
  );
  return { NODE_OPTIONS: `--require ${file}` };
}

/** As `clockOffBy`, for a whole host: the files that the program writes are dated by that clock too. */
export function hostClockOffBy(ms) {
  const file = scratch('file-times.cjs');
  writeFileSync(
    file,
    `const fs = require('node:fs/promises');
    const { open, writeFile } = fs;
    const date = (path) => fs.utimes(path, new Date(), new Date());
    fs.writeFile = (path, ...rest) => writeFile(path, ...rest).then(() => date(path));
    fs.open = async (path, flags, mode) => {
      const file = await open(path, flags, mode);
      const { sync } = file;
      if (flags === 'wx') file.sync = () => date(path).then(() => sync.call(file));
      return file;
    };
    require('node:module').syncBuiltinESMExports();`,
  );
  return { NODE_OPTIONS: `${clockOffBy(ms).NODE_OPTIONS} --require ${file}` };
}
