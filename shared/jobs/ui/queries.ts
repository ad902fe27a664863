// Reads a route's query. What is empty counts as left out.
import * as z from 'zod';
import { usage } from '../../core/errors.ts';
import type { Paging, Routes } from './routes.ts';

const PAGE_SIZE = 100;
const MAX_PAGE_SIZE = 500;
const MAX_BUCKETS = 1000;

const text = z.string().optional();
const isOn = z.stringbool().optional();
const count = (least: number, most: number) => z.coerce.number().int().min(least).max(most).optional();

const range = { from: text, to: text };
const filter = { namespace: text, kind: text, search: text, all: isOn };
const paging = { offset: count(0, Number.MAX_SAFE_INTEGER), limit: count(1, MAX_PAGE_SIZE) };
const id = z.string();
const undo = z.object({ id, revision: z.string().regex(/^\d{1,19}$/), of: z.enum(['deletion', 'burst', 'change']) });

const QUERIES: { [Name in keyof Routes]: z.ZodType<Routes[Name]['query']> } = {
  state: z.object({}),
  overview: z.object({}),
  timeline: z.object({ ...range, ...filter, buckets: count(1, MAX_BUCKETS) }),
  events: z.object({ ...range, ...filter, ...paging, change: z.enum(['created', 'changed', 'deleted']).optional() }),
  deletions: z.object({ ...range, ...filter, ...paging }),
  objects: z.object({ ...filter, ...paging, at: text }),
  versions: z.object({ ...paging, id, status: isOn }),
  version: z.object({ id, at: text, managedFields: isOn }),
  diff: z.object({ id, from: z.string(), to: z.string(), managedFields: isOn }),
  command: undo,
  plan: undo,
};

export type Query<Name extends keyof Routes> = Routes[Name]['query'];

export const isRoute = (name: string): name is keyof Routes => Object.hasOwn(QUERIES, name);

export function readQuery<Name extends keyof Routes>(name: Name, given: URLSearchParams): Query<Name> {
  const { data, error } = QUERIES[name].safeParse(Object.fromEntries([...given].filter(([, value]) => value)));
  if (data) return data;
  const [issue] = error?.issues ?? [];
  throw usage(`The address has no fit "${issue?.path.join('.')}". ${issue?.message}.`, 'Go back to the first view.');
}

/** Where a page begins and ends in its list. */
export const boundsOf = ({ offset = 0, limit = PAGE_SIZE }: Paging): [number, number] => [offset, offset + limit];
