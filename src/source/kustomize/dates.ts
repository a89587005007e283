import { stringifyJson } from '../../model/json.ts';
import { decodeLines } from '../text.ts';
import type { Job } from './job.ts';

const midnight = /(?<!\\)"(\d{4}-\d\d-\d\d)T00:00:00Z"/g;

/**
 * Kustomize turns an unquoted `2027-06-30` into `2027-06-30T00:00:00Z`. A declaration must mean the same with and
 * without Kustomize, so it gets the date back, unless its file or a patch spells that timestamp out.
 */
export function withWrittenDates(json: string, file: string, { kustomizations, inputs }: Job): string {
  return json.replace(midnight, (timestamp, date: string) => {
    const texts = [
      ...kustomizations.map(({ content }) => stringifyJson(content)),
      ...inputs
        .filter((input) => input.file === file || input.role === 'patch')
        .map((input) => decodeLines(input.bytes, input.file)),
    ];
    const isWritten = (spelling: string): boolean => texts.some((text) => text.includes(spelling));
    return isWritten(date) && !isWritten(`${date}T00:00:00`) ? `"${date}"` : timestamp;
  });
}
