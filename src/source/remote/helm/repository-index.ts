import semver from 'semver';
import { parse } from 'yaml';
import { type JsonObject, objectsAt, parseJsonObject, valueAt } from '../../../model/json.ts';

/** The URL, often relative, that a repository's index.yaml gives for a chart's archive. */
export function archiveUrlIn(index: string, chart: string, version: string): string | undefined {
  const entries = entriesOf(index, chart);
  // As in helm, 1.0.0 also finds v1.0.0 and 1.0.0+build, unless it is listed itself.
  const entry =
    entries.find((its) => its.version === version) ??
    entries.find((its) => semver.valid(String(its.version)) === semver.valid(version));
  const url = valueAt(entry, ['urls', 0]);
  return typeof url === 'string' ? url : undefined;
}

export function versionsIn(index: string, chart: string): string[] {
  const versions = entriesOf(index, chart).map(({ version }) => String(version));
  if (versions.length === 0) throw new Error('its index.yaml does not list that chart');
  return versions;
}

function entriesOf(index: string, chart: string): JsonObject[] {
  return objectsAt(parseJsonObject(index) ?? parseEntries(index, chart), 'entries', chart);
}

/** An index can have tens of megabytes. Where it has the layout that helm writes, only one chart's part is parsed. */
function parseEntries(index: string, chart: string): unknown {
  const heading = `\n  ${chart}:\n`;
  const start = index.indexOf(heading);
  const rest = index.slice(start + heading.length);
  const end = rest.search(/^ {0,2}[^\s#-]/m);
  const text = start < 0 ? index : `entries:${heading}${end < 0 ? rest : rest.slice(0, end)}`;
  try {
    return parse(text, { schema: 'failsafe', uniqueKeys: false, logLevel: 'error' });
  } catch {
    // The parser's message would quote what the server sent.
    throw new Error('its index.yaml is not valid YAML');
  }
}
