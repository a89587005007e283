import { readFileSync } from 'node:fs';
import { globSync } from 'tinyglobby';

/** Each YAML block of the manual, padded so that its lines have their numbers in the page. */
export const yamlBlocks = globSync(['*.md', '{docs,examples}/**/*.md']).flatMap((page) => {
  const text = readFileSync(page, 'utf8');
  return [...text.matchAll(/^( *)```ya?ml\n([\s\S]*?)^ *```/gm)].map(({ 1: indent, 2: body = '', index }) => {
    const line = text.slice(0, index).split('\n').length;
    const yaml = '\n'.repeat(line) + body.replace(new RegExp(`^${indent}`, 'gm'), '');
    return { place: `${page}:${line}`, page, yaml };
  });
});
