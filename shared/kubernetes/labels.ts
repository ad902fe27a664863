// kubectl's label selectors, such as `app=web,tier in (a,b),!canary`.
import { usage } from '../core/errors.ts';
import { fieldOf, listAt, recordsAt } from './object.ts';

export interface Requirement {
  label: string;
  test: 'in' | 'notin' | 'exists' | 'absent' | '>' | '<';
  values: string[];
}

const LABEL = String.raw`(?:[a-z0-9][a-z0-9.-]*/)?[A-Za-z0-9][\w.-]*`;
const PRESENCE = new RegExp(String.raw`^(!?)\s*(${LABEL})$`);
const EQUALITY = new RegExp(String.raw`^(${LABEL})\s*(==|=|!=)\s*([\w.-]*)$`);
const ORDER = new RegExp(String.raw`^(${LABEL})\s*([<>])\s*(\d+)$`);
const SET = new RegExp(String.raw`^(${LABEL})\s+(in|notin)\s*\(([\w.,\s-]*)\)$`);
const COMMA_OUTSIDE_BRACKETS = /,(?![^(]*\))/;

function parseRequirement(text: string): Requirement | undefined {
  const presence = text.match(PRESENCE);
  if (presence) return { label: presence[2] ?? '', test: presence[1] ? 'absent' : 'exists', values: [] };

  const [, label, operator, value = ''] = text.match(EQUALITY) ?? text.match(ORDER) ?? text.match(SET) ?? [];
  if (!label) return undefined;
  if (operator === '>' || operator === '<') return { label, test: operator, values: [value] };
  const values = value.split(',').map((each) => each.trim());
  if (values.some((each) => /\s/.test(each))) return undefined;
  const isNegated = operator === '!=' || operator === 'notin';
  return { label, test: isNegated ? 'notin' : 'in', values };
}

/** An empty selector is refused: an unset shell variable must not select everything. */
export function parseLabelSelector(text: string): Requirement[] {
  return text.split(COMMA_OUTSIDE_BRACKETS).map((part) => {
    const requirement = parseRequirement(part.trim());
    if (requirement) return requirement;
    throw usage(
      `"${text}" is not a label selector.`,
      "Write it as for kubectl, such as app=web, app!=web, 'tier in (a,b)', app or '!app', with commas between.",
    );
  });
}

const TESTS: Record<string, Requirement['test']> = {
  In: 'in',
  NotIn: 'notin',
  Exists: 'exists',
  DoesNotExist: 'absent',
};

/** A selector as an object holds it. */
export function requirementsOf(selector: unknown): Requirement[] {
  const labels = Object.entries(fieldOf(selector, 'matchLabels') ?? {});
  return [
    ...labels.map(([label, value]): Requirement => ({ label, test: 'in', values: [String(value)] })),
    ...recordsAt(selector, 'matchExpressions').map(({ key, operator, values }) => ({
      label: String(key),
      test: TESTS[String(operator)] ?? 'in',
      values: listAt(values).map(String),
    })),
  ];
}

function isMet({ test, values }: Requirement, value: string | undefined): boolean {
  if (value === undefined) return test === 'absent' || test === 'notin';
  if (test === 'exists' || test === 'absent') return test === 'exists';
  if (test === 'in') return values.includes(value);
  if (test === 'notin') return !values.includes(value);
  if (!/^\d+$/.test(value)) return false;
  const limit = BigInt(values[0] ?? 0);
  return test === '>' ? BigInt(value) > limit : BigInt(value) < limit;
}

export function meetsRequirements(requirements: Requirement[], labels: Record<string, string>): boolean {
  const values = new Map(Object.entries(labels));
  return requirements.every((requirement) => isMet(requirement, values.get(requirement.label)));
}
