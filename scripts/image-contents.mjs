// What the container image holds, whether the Containerfile builds it or `npm run build:image` does.
import { execFileSync } from 'node:child_process';
import { chmodSync, copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';

const { version } = JSON.parse(readFileSync(new URL('../package.json', import.meta.url), 'utf8'));

/** Under `localhost`, so that a node without the image never pulls a stranger's of the same name. */
export const IMAGE_NAME = `localhost/etcd-lifeboat:${version}`;

/** The Containerfile's last stage must say the same, and a test holds it to that. */
export const IMAGE_CONFIG = {
  Env: ['PATH=/usr/local/bin', 'HOME=/tmp'],
  User: '65532:65532',
  WorkingDir: '/tmp',
  Entrypoint: ['/usr/local/bin/lifeboat'],
};

const TEXTS = {
  'etc/passwd': 'root:x:0:0::/tmp:\nlifeboat:x:65532:65532::/tmp:\n',
  'etc/group': 'root:x:0:\nlifeboat:x:65532:\n',
  'etc/nsswitch.conf': 'hosts: files dns\n',
};

/** Before 2.34, glibc loads these to look up a name, and ldd does not list them. */
const RESOLVERS = ['libnss_files.so.2', 'libnss_dns.so.2', 'libresolv.so.2'];

/** The licences of the C and C++ runtimes, where Debian's family and Red Hat's keep them. */
const LICENCE_PLACES = [
  [
    ...['libc6', 'libgcc-s1', 'libstdc++6'].map((name) => `/usr/share/doc/${name}/copyright`),
    ...['GPL-2', 'GPL-3', 'LGPL-2.1'].map((name) => `/usr/share/common-licenses/${name}`),
  ],
  ['glibc/COPYING.LIB', 'glibc/LICENSES', 'libgcc/COPYING3', 'libgcc/COPYING.RUNTIME'].map(
    (name) => `/usr/share/licenses/${name}`,
  ),
];

/** @type {(root: string, path: string) => string} */
function placeFor(root, path) {
  mkdirSync(dirname(join(root, path)), { recursive: true });
  return join(root, path);
}

/** @type {(root: string, file: string, path: string, mode: number) => void} */
function copyInto(root, file, path, mode) {
  copyFileSync(file, placeFor(root, path));
  chmodSync(join(root, path), mode);
}

/**
 * Copies a program to `path` under `root`, and the libraries that it links to their own paths.
 * @param {string} root
 * @param {string} file
 * @param {string} path
 */
export function addProgram(root, file, path) {
  const linked = execFileSync('ldd', [file], { encoding: 'utf8' }).match(/\/\S+(?= \(0x)/g) ?? [];
  const libc = linked.find((library) => basename(library).startsWith('libc.so'));
  const resolvers = libc ? RESOLVERS.map((name) => join(dirname(libc), name)).filter(existsSync) : [];
  for (const library of [...linked, ...resolvers]) copyInto(root, library, library, 0o755);
  copyInto(root, file, path, 0o755);
}

function runtimeLicences() {
  const found = LICENCE_PLACES.find((files) => files.every(existsSync));
  if (found) return found;
  throw new Error(
    "The image takes this machine's C and C++ runtimes, and their licences are not under /usr/share.\nBuild it from the Containerfile, or on Debian, Ubuntu or Fedora.",
  );
}

/**
 * Fills an empty folder with the image's files.
 * @param {string} root
 * @param {string} built  the folder into which build-exe.mjs wrote
 */
export function writeImageFiles(root, built) {
  for (const licence of runtimeLicences()) copyInto(root, licence, licence, 0o644);
  copyInto(root, join(built, 'lifeboat-LICENSES.txt'), 'usr/share/doc/lifeboat/copyright', 0o644);
  addProgram(root, join(built, 'lifeboat'), 'usr/local/bin/lifeboat');
  for (const [path, text] of Object.entries(TEXTS)) {
    writeFileSync(placeFor(root, path), text);
    chmodSync(join(root, path), 0o644);
  }
  // The builder's umask must not lock the image's user out.
  for (const entry of readdirSync(root, { recursive: true, withFileTypes: true }))
    if (entry.isDirectory()) chmodSync(join(entry.parentPath, entry.name), 0o755);
  mkdirSync(join(root, 'tmp'));
  chmodSync(join(root, 'tmp'), 0o1777);
}
