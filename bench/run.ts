// Runs every bench/*.bench.ts, or those named on the command line, and prints their figures.
import { readdirSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';

export interface Figure {
  name: string;
  value: number;
  unit: string;
  goal?: { atMost: number } | { atLeast: number };
}
export type Report = (figure: Figure) => void;

function report({ name, value, unit, goal }: Figure): void {
  const met = goal && ('atMost' in goal ? value <= goal.atMost : value >= goal.atLeast);
  const wanted = goal && ('atMost' in goal ? `at most ${goal.atMost}` : `at least ${goal.atLeast}`);
  const rounded = Number.isInteger(value) ? value : Number(value.toPrecision(3));
  console.log(`| ${name} | ${rounded} ${unit} | ${goal ? `${wanted}: ${met ? 'met' : 'MISSED'}` : ''} |`);
}

// Node reads this file as it starts, which adds 30 ms to every command where a machine happens to set it.
delete process.env.NODE_EXTRA_CA_CERTS;

const available = readdirSync(import.meta.dirname).flatMap((file) => file.match(/^(.+)\.bench\.ts$/)?.[1] ?? []);
const chosen = process.argv.length > 2 ? process.argv.slice(2) : available;

console.log(`${cpus().length} x ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`);
for (const name of chosen) {
  if (!available.includes(name)) throw new Error(`No benchmark "${name}". There are: ${available.join(', ')}.`);
  console.log(`\n| ${name} | Measured | Goal |\n|---|---|---|`);
  await (await import(`./${name}.bench.ts`)).default(report);
}
