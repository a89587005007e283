import { Composer, type CST, type Document, Parser, Schema } from 'yaml';
import { formatCount, limits } from '../limits.ts';
import { Fault } from './fault.ts';
import { KubectlLexer } from './lexer.ts';

// Every scalar stays a string, and duplicates stay: values.ts gives both the meaning that they have to kubectl.
const options = { schema: new Schema({ schema: 'failsafe' }), uniqueKeys: false, strict: false };

/** The documents of a text, one at a time. Throws a `Fault` as soon as one passes a limit. */
export function syntaxTrees(text: string): Generator<Document.Parsed> {
  return new Composer(options).compose(boundedTokens(text), true, text.length);
}

function* boundedTokens(text: string): Generator<CST.Token> {
  const parser = new Parser();
  let count = 0;
  for (const lexeme of new KubectlLexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      if (token.type === 'document') count = 0;
      yield token;
    }
    if (parser.stack.length > limits.nesting + 2) throw tooDeep(parser.offset);
    if (++count > limits.documentTokens) {
      const message = `The document is past the limit of ${formatCount(limits.documentTokens)} YAML tokens.`;
      throw new Fault(parser.offset, message, 'If it is a List, write its items as documents of their own.');
    }
  }
  yield* parser.end();
}

export function tooDeep(offset: number): Fault {
  return new Fault(offset, `Maps and lists are nested past the limit of ${limits.nesting} levels.`);
}
