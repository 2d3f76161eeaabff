// How each kind of field is coloured. Colour is all that the browser knows of these languages.

import { languages } from "../../vendor/prism-code-editor/prism/index.js";
import "../../vendor/prism-code-editor/prism/languages/json.js";
import "../../vendor/prism-code-editor/prism/languages/python.js";
import "../../vendor/prism-code-editor/prism/languages/sql.js";

const cel = {
  string: /'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*"/g,
  variable: /(?<![.?\w])(?:args|message|steps|workflow|caller|tool|run|vars|secrets|item|index|previous|error)\b/,
  function: /\b[a-z]\w*(?=\()/i,
  keyword: /\b(?:true|false|null|in)\b/,
  number: /\b\d+(?:\.\d+)?\b/,
};

// One that is still being typed runs to the end of its line.
const filled = { pattern: /\{\{(?:'[^'\n]*'|.)*?(?:\}\}(?!\})|$)/m };
const plainJson = languages.json;
const { comment, string, variable, ...restOfSql } = languages.sql;

Object.assign(languages, {
  cel,
  template: { filled },
  schema: plainJson,
  json: {
    property: plainJson.property,
    string: { pattern: /"(?:\\.|[^\\\n"])*"?/g, inside: { filled } },
    filled,
    number: plainJson.number,
    keyword: /\b(?:true|false|null)\b/,
  },
  sql: { comment, string, filled: /(?<![:\w]):[a-z_]\w*/i, ...restOfSql },
});
