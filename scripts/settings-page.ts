// Writes docs/reference/settings.md from the table of settings: `npm run docs:settings`.

import { writeFileSync } from 'node:fs';
import { GROUPS } from '../shared/config/table/all-rows.ts';
import { DEPLOYMENT } from '../shared/config/table/deployment-rows.ts';
import type { Row, Rows, SettingType } from '../shared/config/table/row.ts';
import { flagOf } from '../shared/config/variables.ts';
import { CHART_SCHEMA, chartSchema } from './chart-schema.ts';

export const PAGE = new URL('../docs/reference/settings.md', import.meta.url);

const INTRODUCTION = `# Settings

<!-- \`npm run docs:settings\` writes this page from shared/config/table/. -->

A setting is a flag, a variable, or a name in a JSON file. Every command reads the agent's file with \`--config FILE\`, and
ignores what it has no use for. \`cdk deploy\` reads \`lifeboat.json\`. \`lifeboat COMMAND --help\` shows a command's other flags.

\`\`\`json
{ "bucket": "my-backups", "kubeadm": true, "schedule": "@hourly", "keepDaily": 30 }
\`\`\`

## Which value counts

The first of these that gives a value wins. An empty value is unset.

1. A flag, and then what \`--kubeadm\` or \`--etcd-config\` finds on the host.
2. The file that \`--config\` or \`LIFEBOAT_CONFIG\` names, and then what its \`kubeadm\` or \`etcdConfig\` finds.
3. The stack of \`--stack\`, or the plan of \`--plan\`. For where etcd is, a variable beats the stack.
4. A variable.
5. \`/etc/lifeboat/agent.json\`, and then what it finds. It is read only if nothing else names a store, and the command says so.
6. The default.

A value also cancels the settings that contradict it in every later source: \`--folder\` cancels a \`bucket\`, \`--endpoints\` a discovery, and
\`--no-encryption\` the \`recipients\`. In a deploy, \`-c\` does the same to \`lifeboat.json\`, and a fleet's entry to the shared settings.

If flags name another store or cluster than the file does, its \`noEncryption\` does not count, and \`prune\` refuses its rules of
retention. Another bucket does not get its \`table\`. \`doctor\` checks the whole file.

## Values

| Type | Written as |
|---|---|
| path | In a file, a relative path starts at that file's folder. |
| list | Values with commas between, or a JSON list. |
| tags | \`name=value,name=value\`, or a JSON object. |
| duration | Such as \`1h30m\`, in \`ms\`, \`s\`, \`m\` or \`min\`, \`h\`, \`d\`, \`w\`, \`mo\` (30 days) and \`y\` (365 days). |
| size | Such as \`500MB\` or \`4GiB\`. |
| schedule | A duration of a second or more; five cron fields such as \`0 */6 * * *\`; \`@hourly\`, \`@daily\`, \`@weekly\`, \`@monthly\` or \`@yearly\`; or EventBridge's \`rate(…)\` or \`cron(…)\`. Times are UTC. Cron may name days of the month or days of the week, but not both. |
| switch | The flag alone. In a variable or a file, \`true\` or \`false\`. In \`lifeboat.json\`, \`journal\` also takes \`"continuous"\`; the agent's journal always is. |

A setting with no type is text. A name under "In a file" works in both JSON files, unless its row names one.
`;

const ONLY_IN = { agent: ' (agent.json)', app: ' (lifeboat.json)', both: '' };
const TYPE_NAMES: Partial<Record<SettingType, string>> = {
  text: '',
  login: '',
  secretId: '',
  paths: 'list of paths',
  goSwitch: 'switch',
  journal: 'switch',
  json: 'JSON',
};

const code = (text?: string) => (text ? `\`${text}\`` : '');
const line = (cells: string[]) => `| ${cells.join(' | ')} |`;
const typeOf = ({ type }: Row) => TYPE_NAMES[type] ?? type;
const inFiles = (name: string, { file }: Row) => (file ? code(name) + ONLY_IN[file] : '');

function section(title: string, heading: string[], rows: Rows, cells: (name: string, row: Row) => string[]): string {
  const body = Object.entries(rows).map(([name, row]) => line(cells(name, row)));
  return [`## ${title}`, '', line(heading), line(heading.map(() => '---')), ...body, ''].join('\n');
}

export function settingsPage(): string {
  const heading = ['Flag', 'Variable', 'In a file', 'Type', 'Default', 'Meaning'];
  const withFlags = Object.entries(GROUPS).map(([title, rows]) =>
    section(title, heading, rows, (name, row) => [
      code(flagOf(name)),
      code(row.variable),
      inFiles(name, row),
      typeOf(row),
      code(row.default),
      row.help,
    ]),
  );
  const deployment = section('Deployment to AWS', ['In a file', 'Type', 'Meaning'], DEPLOYMENT, (name, row) => [
    inFiles(name, row),
    typeOf(row),
    row.help,
  ]);
  return [INTRODUCTION, ...withFlags, deployment].join('\n');
}

if (process.argv[1] === import.meta.filename) {
  writeFileSync(PAGE, settingsPage());
  writeFileSync(CHART_SCHEMA, chartSchema());
}
