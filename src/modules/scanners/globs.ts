import picomatch from 'picomatch';
import { formatImage, parseImage } from '../../kube/image-reference.ts';

/** Compiling a glob costs far more than matching it, and a pass matches each list against every object. */
const compiled = new WeakMap<string[], (text: string) => boolean>();

export function matchesGlob(globs: string[], text: string): boolean {
  const matches = compiled.get(globs) ?? picomatch(globs, { nonegate: true });
  compiled.set(globs, matches);
  return matches(text);
}

/** As the pod writes it, or in full. */
export function matchesImage(globs: string[], image: string): boolean {
  if (globs.length === 0) return false;
  const full = formatImage(parseImage(image));
  return [image, full, full.replace(/^index\./, '')].some((spelling) => matchesGlob(globs, spelling));
}
