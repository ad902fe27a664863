// The chart, as the real Helm renders it.
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { run, tempDir } from '../../local/processes.ts';
import { program } from '../../scripts/programs.mjs';

export const CHART = join(import.meta.dirname, '../../deploy');

export function helm(args, values = {}) {
  const file = join(tempDir('helm'), 'values.json');
  writeFileSync(file, JSON.stringify(values));
  return run(program('helm'), [...args, '--values', file], { env: { HOME: dirname(file) } });
}

/** The objects of the release `lifeboat`, the agent's pod, and the settings that it gets. */
export async function renderChart(values, ...args) {
  const { code, stdout, stderr } = await helm(['template', 'lifeboat', CHART, ...args], values);
  if (code !== 0) throw new Error(stderr);
  const objects = parseAllDocuments(stdout).map((document) => document.toJS());
  const { data } = objects.find((object) => object.data?.['agent.json']);
  const pod = objects.find((object) => object.spec?.template).spec.template;
  return { objects, pod, settings: JSON.parse(data['agent.json']) };
}
