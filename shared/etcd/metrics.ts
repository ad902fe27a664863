// What a member tells only as Prometheus metrics, on its client port.
import { get } from 'node:http';
import { createInterface } from 'node:readline';
import { withTimeout } from '../core/async.ts';
import type { Connection } from './connection.ts';
import { placeOf } from './discovery.ts';

export interface Series {
  name: string;
  /** As the member wrote them, such as `{To="8e9e05c52164694d"}`. */
  labels: string;
  value: number;
}

const SERIES = /^(\w+)(\{.*\})? (\S+)$/;

/**
 * Every series of these metrics. There are none if the whole page cannot be had: a proxy or --listen-client-http-urls
 * leaves the port to gRPC alone.
 */
export function readMetrics(connection: Connection, names: string[]): Promise<Series[]> {
  const { target, settings } = connection;
  return new Promise((resolve) => {
    const request = get({
      path: '/metrics',
      headers: { host: target.isSocket ? 'localhost' : placeOf(target) },
      createConnection: () => connection.dial('http/1.1'),
      signal: withTimeout(connection.signal, settings.commandTimeout),
    });
    const end = (series: Series[]) => {
      resolve(series);
      request.destroy();
    };
    request.on('error', () => end([]));
    request.on('response', (input) => {
      const found: Series[] = [];
      createInterface({ input })
        .on('line', (line) => {
          const [, name = '', labels = '', value] = line.match(SERIES) ?? [];
          if (names.includes(name)) found.push({ name, labels, value: Number(value) });
        })
        .on('error', () => end([]));
      input.on('close', () => end(input.complete ? found : []));
    });
  });
}
