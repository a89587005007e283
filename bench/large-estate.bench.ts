import { measureEstate } from './estate.bench.ts';
import type { Report } from './run.ts';

/** Ten times the teams and their charts. The goals are the smaller estate's. */
export default (report: Report) => measureEstate(800, 1, report);
