const TOKENS = /"[^"\\]*(?:\\.[^"\\]*)*"|[[{]\s*[\]}]|[[\]{},:]|\s+/g;
const DEEPEST = 20;

/** Lays out JSON text without parsing it, which would change numbers and the order of keys. */
export function indented(text) {
  let depth = 0;
  const newline = (step) => `\n${"  ".repeat(Math.min((depth += step), DEEPEST))}`;
  return text.replace(TOKENS, (token) => {
    if (token === "{" || token === "[") return token + newline(1);
    if (token === "}" || token === "]") return newline(-1) + token;
    if (token === ",") return token + newline(0);
    if (token === ":") return ": ";
    return token.startsWith('"') ? token : token.replace(/\s/g, "");
  });
}
