#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import packageJson from '../package.json' with { type: 'json' };
import { messageOf } from '../shared/core/errors.ts';
import { hideAgeKeys } from '../shared/core/redact.ts';
import { commandFirst } from './flags/command-first.ts';
import { exitSoon } from './process/lifetime.ts';
import { readerHasGone, writeStdout } from './process/stdout.ts';

type Load = () => Promise<{ default: (command: Command) => void }>;

const COMMANDS: Record<string, Record<string, [summary: string, load: Load]>> = {
  'Recover:': {
    undelete: ['bring back a deleted namespace or other Kubernetes object', () => import('./commands/undelete.ts')],
    status: ['show how fresh the backups are, and what can be restored', () => import('./commands/status.ts')],
    plan: ['print the restore command or script for each member', () => import('./commands/plan.ts')],
    restore: ["make one member's data directory from a backup", () => import('./commands/restore.ts')],
    verify: ['check a stored snapshot, or a restored cluster', () => import('./commands/verify.ts')],
    list: ['list the snapshots, newest first', () => import('./commands/list.ts')],
    show: ['show the details of one snapshot', () => import('./commands/show.ts')],
    fetch: ['download a verified snapshot file', () => import('./commands/fetch.ts')],
  },
  'Look inside:': {
    ui: ['open a page that shows what happened, and how to undo it', () => import('./commands/ui.ts')],
    objects: ['list or print the Kubernetes objects in a backup', () => import('./commands/objects.ts')],
    kubectl: ['run a kubectl command against a backup', () => import('./commands/kubectl.ts')],
    serve: ['serve a backup as a read-only Kubernetes API', () => import('./commands/serve.ts')],
    keys: ['list the keys in a backup', () => import('./commands/keys.ts')],
    get: ["print a key's value from a backup", () => import('./commands/get.ts')],
    history: ['list the changes of a key or an object', () => import('./commands/history.ts')],
    diff: ['show which keys or objects differ between two backups or times', () => import('./commands/diff.ts')],
    deleted: ['list the Kubernetes objects that were deleted, and when', () => import('./commands/deleted.ts')],
    space: ["show what fills etcd's database, and what would make room", () => import('./commands/space.ts')],
    revert: ['put keys in the live cluster back as they were', () => import('./commands/revert.ts')],
  },
  'Back up:': {
    backup: ['take one backup', () => import('./commands/backup.ts')],
    journal: ["store etcd's changes since the last run", () => import('./commands/journal.ts')],
    agent: ['keep backing up, pruning and drilling, without Lambda', () => import('./commands/agent.ts')],
    kit: ['store and get back the CAs and keys that a recovery needs', () => import('./commands/kit.ts')],
    health: ["show each member's state, and whether there is quorum", () => import('./commands/health.ts')],
  },
  'Look after:': {
    defrag: ["free etcd's unused space, and end a NOSPACE alarm", () => import('./commands/defrag.ts')],
    prune: ['remove the backups that the retention rules do not keep', () => import('./commands/prune.ts')],
    rollup: ["turn the journal's many small objects into few", () => import('./commands/rollup.ts')],
    pin: ['keep a snapshot, whatever the retention rules say', () => import('./commands/pin.ts')],
    unpin: ['let the retention rules remove a pinned snapshot again', () => import('./commands/unpin.ts')],
    accept: ['confirm that a wiped or restored cluster is now as you want it', () => import('./commands/accept.ts')],
    copy: ['bring the backups up to date in another folder or bucket', () => import('./commands/copy.ts')],
    reindex: ['rebuild the table from the bucket', () => import('./commands/reindex.ts')],
  },
  'Set up:': {
    install: ['run the agent on this host, under systemd', () => import('./commands/install.ts')],
    doctor: ['check each step that a backup depends on', () => import('./commands/doctor.ts')],
    secret: ["check etcd's credentials, and store them in Secrets Manager", () => import('./commands/secret.ts')],
    keygen: ['make a key for encrypted backups', () => import('./commands/keygen.ts')],
    import: ["copy other tools' backups into the store", () => import('./commands/import.ts')],
    policy: ['print the least IAM policy for a role', () => import('./commands/policy.ts')],
    init: ['create a store, without CDK', () => import('./commands/init.ts')],
  },
};

const BAD_USAGE = 2;

const EPILOGUE = `
Examples:
  lifeboat status --stack EtcdLifeboat
  lifeboat restore --stack EtcdLifeboat --kubeadm
  lifeboat fetch --bucket my-backups -o snapshot.db

"lifeboat COMMAND --help" shows a command's flags.

Exit codes:
  0  The work is done.
  1  It failed for a reason that is not listed here.
  2  The command, a flag or a variable is wrong.
  3  etcd cannot be reached, or has no quorum.
  4  The snapshot, key or point in time was not found.
  5  The data is corrupt or incomplete.
  6  etcd or AWS denied access, or the backup needs an identity that was not given.
  7  Another run is doing the same work.
  8  The cluster was wiped, was restored or lost most of its keys, so "latest"
     could mean the state before or the one after. The message names the point
     that loses nothing. Give that, or run "lifeboat accept".`;

async function lookUp(name: string): Promise<Command | undefined> {
  const [, load] = Object.values(COMMANDS).find((commands) => Object.hasOwn(commands, name))?.[name] ?? [];
  if (!load) return undefined;
  const command = new Command(name);
  (await load()).default(command);
  return command;
}

// The SDK would open every run on Node 20 with a notice about its own support policy.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';

// Under a umask such as 177, not even the owner could enter the folders that a command makes.
process.umask(process.umask(0o077) & 0o077);

// Without a listener, a failed write ends the process with a stack trace. `writeStdout` reports its own failures,
// and messages that nobody reads are no reason to stop the work.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

/** What Commander has for stdout: the help or the version. */
let helpText = '';

async function printHelp(): Promise<void> {
  try {
    await writeStdout(helpText);
  } catch (error) {
    if (readerHasGone(error)) return;
    process.stderr.write(`error: ${messageOf(error)}\n`);
    process.exitCode = 1;
  }
}

const args = await commandFirst(process.argv.slice(2), lookUp);
const program = new Command('lifeboat')
  .description('Back up etcd to S3 or a folder, and get a cluster back.')
  .version(packageJson.version)
  .option('--debug', "print each etcd and AWS call with its time, and an error's causes and stacks [LIFEBOAT_DEBUG]")
  .configureHelp({ showGlobalOptions: true })
  .addHelpText('after', EPILOGUE)
  .showHelpAfterError('Add --help to see the flags and some examples.')
  .configureOutput({
    writeOut(text) {
      helpText += text;
    },
    // An unknown `--flag=value` may be a mistyped --password.
    outputError: (text, write) => write(hideAgeKeys(text).replace(/(unknown option '[^=']+)=.*'/, "$1'")),
  })
  .exitOverride();

// Loads only the command that is asked for, so that `--help` starts fast.
const requested = args[0] === 'help' ? args[1] : args[0];
for (const [group, commands] of Object.entries(COMMANDS)) {
  for (const [name, [summary, load]] of Object.entries(commands)) {
    const command = program.command(name).helpGroup(group).summary(summary);
    if (name !== requested) continue;
    const { default: defineCommand } = await load();
    defineCommand(command);
  }
}

try {
  await program.parseAsync(args, { from: 'user' });
} catch (error) {
  if (!(error instanceof CommanderError)) throw error;
  // Commander also throws after --help and --version, with the code 0.
  process.exitCode = error.exitCode === 0 ? 0 : BAD_USAGE;
  await printHelp();
}
exitSoon();
