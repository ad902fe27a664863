// The chart's values.schema.json. Its `settings` come from the settings table, so `helm template` knows every name.
import * as z from 'zod';
import { namesInFile } from '../shared/config/file-schema.ts';
import { rowOf } from '../shared/config/table/all-rows.ts';
import type { SettingType } from '../shared/config/table/row.ts';

export const CHART_SCHEMA = 'deploy/values.schema.json';

const text = z.string();
const texts = z.record(text, text);
const list = z.union([text, z.array(text)]);

/** Only the form: the agent judges the value. A switch takes no string, since "false" is true to a template. */
const FORMS: Partial<Record<SettingType, z.ZodType>> = {
  switch: z.boolean(),
  goSwitch: z.boolean(),
  journal: z.boolean(),
  list,
  paths: list,
  tags: z.union([text, texts]),
  count: z.union([z.number().multipleOf(1).min(0), text.regex(/^\d*$/)]),
  duration: z.union([z.literal(0), text.regex(/^([\d.]+ ?[a-zA-Z]+)*$|^0$|^lifecycle$/)]),
  schedule: text.regex(/^([\d*@]|rate\(|cron\(|$)/),
};

const settings = Object.fromEntries(namesInFile('agent').map((name) => [name, FORMS[rowOf(name).type] ?? text]));

const values = z.strictObject({
  settings: z.strictObject(settings).partial(),
  claim: text,
  envSecret: text,
  tlsSecret: z.strictObject({ name: text, cacert: text, cert: text, key: text }),
  identitySecret: z.strictObject({ name: text, key: text.min(1) }),
  hostPaths: z.array(text.regex(/^\/[^/]/)),
  image: z.strictObject({
    repository: text.min(1),
    tag: text,
    pullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']),
    pullSecrets: z.array(text),
  }),
  metrics: z.strictObject({
    port: z.int().min(1).max(65_535),
    operator: z.literal([true, false, 'auto']),
    labels: texts,
  }),
  resources: z.looseObject({}).optional(),
  serviceAccountName: text,
  nodeSelector: texts,
  tolerations: z.array(z.looseObject({})),
  // Helm adds this when the chart is part of another.
  global: z.unknown().optional(),
});

export const chartSchema = () => `${JSON.stringify(z.toJSONSchema(values, { target: 'draft-7' }), null, 2)}\n`;
