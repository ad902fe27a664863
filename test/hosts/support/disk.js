// The disk that every test machine starts from: Debian with systemd, its own etcd package, and containerd.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { copyFileSync, existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { debianMirror, onPath, TOOLS } from '../../../scripts/programs.mjs';

const PACKAGES = [
  ['systemd', 'systemd-sysv', 'udev', 'dbus', 'kmod', 'linux-image-cloud-amd64', 'procps', 'iproute2'],
  ['etcd-server', 'etcd-client', 'containerd', 'runc', 'iptables'],
].flat();

const FILES = {
  // Runs each line that arrives on a serial port, as base64, and answers with its exit code and output.
  'usr/local/libexec/commands': `exec 3<>/dev/virtio-ports/commands
echo ready >&3
while read -r script <&3; do
  echo "$script" | base64 -d > /run/command
  bash -e /run/command < /dev/null > /run/stdout 2> /run/stderr 3>&-
  echo "$? $(base64 -w0 /run/stdout) $(base64 -w0 /run/stderr)" >&3
done
`,
  'etc/systemd/system/commands.service': String.raw`[Unit]
After=multi-user.target dev-virtio\x2dports-commands.device
Requires=dev-virtio\x2dports-commands.device
[Service]
User=root
WorkingDirectory=/root
ExecStart=/bin/bash /usr/local/libexec/commands
[Install]
WantedBy=graphical.target
`,
  'etc/systemd/network/eth0.network':
    '[Match]\nName=eth0\n[Network]\nAddress=10.0.2.15/24\nGateway=10.0.2.2\nLinkLocalAddressing=no\n',
  'etc/hostname': 'cp-1\n',
  'etc/hosts': '127.0.0.1 localhost\n10.0.2.15 cp-1\n',
  'etc/resolv.conf': '',
};

const run = (command, ...args) => execFileSync(command, args, { stdio: 'pipe' });

function build(folder) {
  if (process.getuid() !== 0) throw new Error("Only root can build the machines' disk. Run this as root once.");
  const root = join(folder, 'root');
  mkdirSync(folder, { recursive: true });
  run('mmdebstrap', '--variant=apt', `--include=${PACKAGES}`, 'trixie', root, debianMirror());
  for (const [path, text] of Object.entries(FILES)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
  run('chroot', root, 'systemctl', 'enable', 'commands', 'systemd-networkd');
  // Each test starts the one that it is about.
  run('chroot', root, 'systemctl', 'disable', 'etcd', 'containerd');
  for (const file of ['vmlinuz', 'initrd.img']) copyFileSync(join(root, file), join(folder, file));
  run('mke2fs', '-t', 'ext4', '-d', root, join(folder, 'disk.img'), '8G');
  rmSync(root, { recursive: true });
}

/** The folder with `disk.img`, `vmlinuz` and `initrd.img`. It is built again when its packages or files change. */
export function debianDisk() {
  if (!['qemu-system-x86_64', 'mmdebstrap', 'mke2fs'].every(onPath))
    throw new Error('These tests need: apt-get install qemu-system-x86 mmdebstrap e2fsprogs');
  const recipe = createHash('sha256')
    .update(JSON.stringify([PACKAGES, FILES]))
    .digest('hex');
  const folder = join(TOOLS, `debian-disk-${recipe.slice(0, 8)}`);
  if (existsSync(folder)) return folder;
  const draft = `${folder}.draft`;
  rmSync(draft, { recursive: true, force: true });
  build(draft);
  renameSync(draft, folder);
  return folder;
}
