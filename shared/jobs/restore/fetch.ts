import { publishFile } from '../../core/files.ts';
import type { PointRequest } from '../../history/choose-point.ts';
import { pointToRestore } from '../../history/restore-point.ts';
import type { Source } from '../../history/source.ts';
import { writePoint } from '../../points/point.ts';

/** Writes a verified plain snapshot to `path`, whole or not at all. */
export const fetchSnapshot = (source: Source, request: PointRequest, path: string, force: boolean) =>
  publishFile(path, force, async (draft) => {
    const { point, notes } = await pointToRestore(source, request);
    for (const note of notes) source.report.warn(note);
    return { point, file: await writePoint(source, point, draft, true) };
  });
