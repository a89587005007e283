import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Lexer } from 'yaml';
import { QuickLexer } from '../../src/source/yaml/lexer.ts';

const pieces = (...options: string[]) => fc.constantFrom(...options);
const line = fc.tuple(
  pieces('', '', ' ', '  ', '  ', '    ', '\t'),
  pieces('', '', '', '- ', '-', '-  ', '- - ', '? ', '---', '...', '# '),
  pieces('a:', 'a:', 'a: ', 'a: ', 'a: ', 'a.b/c-d: ', 'a:  ', 'a', '"a": ', ''),
  fc.string({ unit: pieces(...'aaaa11  ::#/-|>&*!"\'[]{},\t\r\u00a0'), maxLength: 4 }),
  pieces('\n', '\n', '\n', '\n', '\n\n', ''),
);

test('the quick way through simple lines gives the same lexemes as the library', () => {
  const property = fc.property(fc.array(line, { maxLength: 8 }), (lines) => {
    const text = lines.flat().join('');
    expect([...new QuickLexer().lex(text)]).toEqual([...new Lexer().lex(text)]);
  });
  fc.assert(property, { seed: 7, numRuns: 20_000 });
});
