// V8 doubles its space for new objects whenever enough of them have outlived a collection, however few are alive at once.
// Every gRPC stream does, and so does every record of a replay. On Node 24 that space ends at 128 MiB, nearly all of it garbage.
import { PerformanceObserver } from 'node:perf_hooks';
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';
import { MiB } from '../../shared/core/units.ts';

/** The first size above this is 32 MiB, where Node 20 stops by itself. */
const LARGE_ENOUGH = 24 * MiB;

const youngSize = () => getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space')?.space_size ?? 0;

/** For the commands that promise flat memory. `--max-semi-space-size` would do this, but only on Node's command line. */
export function limitYoungHeap(): void {
  const collections = new PerformanceObserver(() => {
    if (youngSize() < LARGE_ENOUGH) return;
    setFlagsFromString('--semi-space-growth-factor=1');
    collections.disconnect();
  });
  collections.observe({ type: 'gc' });
}
