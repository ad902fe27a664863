// A long file that starts last leaves the other workers idle. In a new clone, Vitest can only guess from a file's size.
import { BaseSequencer } from 'vitest/node';

/** The files that take minutes, longest first. */
const LONGEST = [
  'test/kubernetes/undelete.slow.test.js',
  'test/project/package.slow.test.js',
  'test/store/scale.slow.test.js',
  'test/cdk/terraform.slow.test.js',
  'test/faults/campaign.slow.test.js',
  'test/jobs/journal/continuous.slow.test.js',
  'test/points/ended-lease.slow.test.js',
];

export class LongestFirst extends BaseSequencer {
  async sort(files) {
    const sorted = await super.sort(files);
    const first = LONGEST.flatMap((path) => sorted.filter(({ moduleId }) => moduleId.endsWith(path)));
    return [...new Set([...first, ...sorted])];
  }
}
