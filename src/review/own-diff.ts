interface Line {
  mark: string;
  text: string;
  /** The lines that it is indented under, and its own key. */
  field: string;
}

/**
 * Takes out of a step's diff what another step on the same object changes too. Both start from the live object.
 * Undefined if they have no change in common.
 */
export function ownPartOf(diff: string, other: string): string | undefined {
  // Where nothing is shown, nothing can be told apart.
  if (!diff || !other) return diff;
  const [ours, theirs] = [linesOf(diff), linesOf(other)];
  const identityOf = ({ mark, field, text }: Line): string => `${mark} ${field} ${text}`;
  const theirChanges = new Set(theirs.filter(({ mark }) => /[-+]/.test(mark)).map(identityOf));
  const isShared = (line: Line): boolean => theirChanges.has(identityOf(line));
  const rewritten = new Set(ours.flatMap((line) => (line.mark === '+' && !isShared(line) ? line.field : [])));
  // The old value of a field that we give a value of our own belongs to our change.
  const isTheirs = (line: Line): boolean => isShared(line) && (line.mark === '+' || !rewritten.has(line.field));
  if (!ours.some(isTheirs)) return undefined;
  // Two masked values read alike, and may differ.
  const stays = (line: Line): boolean => !isTheirs(line) || /\((secret|sensitive|(old|new) value)\b/.test(line.text);
  return ours
    .flatMap((line) => (stays(line) ? line.mark + line.text : line.mark === '+' ? ` ${line.text}` : []))
    .join('\n');
}

function linesOf(diff: string): Line[] {
  const parents: { depth: number; text: string }[] = [];
  return diff.split('\n').map((line) => {
    const [mark, text] = [line.slice(0, 1), line.slice(1)];
    if (mark === '@') return { mark, text, field: '' };
    // A list's dashes stand at the depth of its key.
    const depth = text.search(/\S/) + (/^\s*- /.test(text) ? 1 : 0);
    parents.splice(parents.findLastIndex((parent) => parent.depth < depth) + 1);
    const field = [...parents.map((parent) => parent.text), text.replace(/: .*/, '')].join();
    parents.push({ depth, text });
    return { mark, text, field };
  });
}
