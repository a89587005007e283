import { tetheredFolder } from '../../src/sandbox/tether.ts';

let folder: string | undefined;

/** This process's temporary folder, removed when the process ends, however it ends. */
export function scratchFolder() {
  folder ??= tetheredFolder('trimtab-test-').path;
  return folder;
}
