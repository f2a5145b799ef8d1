//! Patterns from text.
//!
//! ```text
//! choice    = operand ("|" operand)*
//! operand   = [name ":"] atom ["?"]
//! atom      = "_" | "const" | numbers | name | call | "(" choice ")"
//! call      = operator [conditions] ["?"] ["(" [choice ("," choice)* ["," "..."] | "..."] ")"]
//! conditions = "[" name relation (numbers | word | string) ("," ...)* "]"
//! ```

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::fmt;
use std::str::FromStr;

use super::literal::{Form, Literal, Numbers};
use super::operator::{Operator, is_standard};
use super::{Call, Condition, Pattern, Term};
use crate::limits::{PATTERN_NESTING, PATTERN_TERMS};

const RELATIONS: [(&str, &[Ordering]); 7] = [
    ("==", &[Equal]),
    ("!=", &[Less, Greater]),
    ("<=", &[Less, Equal]),
    (">=", &[Equal, Greater]),
    ("=", &[Equal]),
    ("<", &[Less]),
    (">", &[Greater]),
];

/// How many characters before and after a fault are shown.
const CONTEXT: usize = 50;

/// Text that is no pattern. It displays the place, with a mark under it.
///
/// ```
/// let error = "Relu(Cnov(x, w))".parse::<aidge_rs::rewrite::Pattern>().unwrap_err();
/// assert_eq!((error.column, error.why.as_str()), (6, "there is no operator `Cnov`; did you mean `Conv`?"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct PatternError {
    /// In characters from the start of its line, counted from 1.
    pub column: usize,
    /// What is wrong there.
    pub why: String,
    line: String,
}

impl fmt::Display for PatternError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { column, why, line } = self;
        let hidden = column.saturating_sub(CONTEXT);
        let shown: String = line.replace('\t', " ").chars().skip(hidden).take(2 * CONTEXT).collect();
        write!(f, "column {column}: {why}\n  {shown}\n  {:>1$}", '^', column - hidden)
    }
}

impl FromStr for Pattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        let mut parser = Parser::new(text, &[]);
        let term = parser.whole()?;
        if term.least_calls() > 0 {
            return Ok(Self(term));
        }
        // A lone word such as `relu` parses as a capture. If it is close to an operator's name, the spelling
        // check ends with a question that suggests it, which helps more than the general message.
        let why = match Operator::new(text.trim()).check_spelling() {
            Err(why) if why.ends_with('?') && text.trim().chars().all(char::is_alphanumeric) => why,
            _ => "a pattern needs an operator that is not optional, as in `Relu?(Conv)`".into(),
        };
        Err(parser.fault(text.trim_start(), why))
    }
}

type Parsed<T> = Result<T, PatternError>;

pub(super) struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    /// In a replacement, the captures whose operators it may call.
    callable: &'a [&'a str],
    depth: usize,
    terms: usize,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, callable: &'a [&'a str]) -> Self {
        Self { text, rest: text.trim_start(), callable, depth: 0, terms: 0 }
    }

    pub fn whole(&mut self) -> Parsed<Term> {
        let term = self.choice()?;
        if self.rest.is_empty() { Ok(term) } else { Err(self.expected("the end of the pattern")) }
    }

    fn choice(&mut self) -> Parsed<Term> {
        self.depth += 1;
        if self.depth > PATTERN_NESTING {
            let why = format!("the pattern nests deeper than the limit of {PATTERN_NESTING}");
            return Err(self.fault(self.rest, why));
        }
        let mut terms = vec![self.operand()?];
        while self.eat("|") {
            terms.push(self.operand()?);
        }
        self.depth -= 1;
        Ok(if terms.len() == 1 { terms.remove(0) } else { Term::Choice(terms) })
    }

    fn operand(&mut self) -> Parsed<Term> {
        self.terms += 1;
        if self.terms > PATTERN_TERMS {
            return Err(
                self.fault(self.rest, format!("the pattern is past the limit of {PATTERN_TERMS} parts"))
            );
        }
        let start = self.rest;
        let term = match self.word() {
            Some(name) if self.eat(":") => Term::Named(name.into(), Box::new(self.atom()?)),
            _ => {
                self.rest = start;
                self.atom()?
            }
        };
        Ok(if self.eat("?") { Term::Omittable(Box::new(term)) } else { term })
    }

    fn atom(&mut self) -> Parsed<Term> {
        let start = self.rest;
        if self.eat("(") {
            let term = self.choice()?;
            self.close(")", "`)`")?;
            return Ok(term);
        }
        match self.word() {
            Some("_") => Ok(Term::Any),
            Some("const") => Ok(Term::Constant(None)),
            Some(word) if self.is_at_brackets() || looks_like_an_operator(word) => self.call(word, start),
            Some(name) => Ok(Term::Named(name.into(), Box::new(Term::Any))),
            None => Ok(Term::Constant(Some(self.numbers("an operator, a name, `_` or a number")?))),
        }
    }

    fn call(&mut self, name: &str, start: &'a str) -> Parsed<Term> {
        let operator = Operator::new(name);
        if !self.callable.contains(&name) {
            operator.check_spelling().map_err(|why| self.fault(start, why))?;
        }
        // The `?` may stand before or after the conditions. Without brackets after it, it is the operand's.
        let mut is_optional = self.is_at_brackets() && self.eat("?");
        let mut conditions = Vec::new();
        if self.eat("[") {
            conditions = self.list("]", |parser| parser.condition(&operator))?;
        }
        is_optional |= self.is_at_brackets() && self.eat("?");

        // An operator without a list of operands takes any.
        let has_operands = self.eat("(");
        let mut is_open = !has_operands;
        let mut operands = Vec::new();
        if has_operands {
            let items = self.list(")", |parser| parser.operand_or_rest(&mut is_open))?;
            operands.extend(items.into_iter().flatten());
        }
        Ok(Term::Call(Box::new(Call { operator, conditions, operands, is_open, is_optional })))
    }

    /// An operand, or `None` for the `...` that sets `is_open` and must come last.
    fn operand_or_rest(&mut self, is_open: &mut bool) -> Parsed<Option<Term>> {
        if *is_open {
            return Err(self.expected("`)` after `...`"));
        }
        if self.eat("...") || self.eat("…") {
            *is_open = true;
            return Ok(None);
        }
        Ok(Some(self.choice()?))
    }

    fn condition(&mut self, operator: &Operator) -> Parsed<Condition> {
        let start = self.rest;
        let attribute = self.word().ok_or_else(|| self.expected("an attribute's name"))?.into();
        let Some(&(_, accepted)) = RELATIONS.iter().find(|(sign, _)| self.eat(sign)) else {
            return Err(self.expected("`=`, `!=`, `<`, `<=`, `>` or `>=`"));
        };
        let value = match self.word().or_else(|| self.string()) {
            Some("true") => 1.into(),
            Some("false") => 0.into(),
            Some(word) => word.into(),
            None => self.numbers("a number, a list or a word")?,
        };
        let condition = Condition { attribute, accepted: accepted.into(), value };
        if let Some(op) = operator.blank() {
            condition.check(&op).map_err(|why| self.fault(start, why))?;
        }
        Ok(condition)
    }

    fn numbers(&mut self, expected: &str) -> Parsed<Literal> {
        let is_list = self.eat("[");
        let all = if is_list {
            self.list("]", |parser| parser.number("a number"))?
        } else {
            vec![self.number(expected)?]
        };
        let values = all.iter().map(|&(value, _)| value).collect();
        let is_integer = all.iter().all(|&(_, is_integer)| is_integer);
        Ok(Literal(Form::Numbers(Numbers { values, is_list, is_integer })))
    }

    /// Its value, and whether it is written as an integer.
    fn number(&mut self, expected: &str) -> Parsed<(f64, bool)> {
        let text = self.span(|letter| letter.is_ascii_alphanumeric() || "+-.".contains(letter));
        let value = match text.parse::<f64>() {
            Ok(value) if !value.is_nan() => value,
            _ => return Err(self.expected(expected)),
        };
        self.eat(text);
        Ok((value, text.parse::<i128>().is_ok()))
    }

    /// Items with commas between them, up to and including `end`.
    fn list<T>(&mut self, end: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            items.push(item(self)?);
            if !self.eat(",") {
                self.close(end, &format!("`,` or `{end}`"))?;
                break;
            }
        }
        Ok(items)
    }

    fn word(&mut self) -> Option<&'a str> {
        let word = self.span(|letter| letter.is_alphanumeric() || "_.".contains(letter));
        let starts_as_word = word.starts_with(|first: char| first.is_alphabetic() || first == '_');
        // `inf` is a number.
        if !starts_as_word || word == "inf" {
            return None;
        }
        self.eat(word);
        Some(word)
    }

    fn string(&mut self) -> Option<&'a str> {
        let quote = self.rest.chars().next().filter(|first| "\"'".contains(*first))?;
        let (text, rest) = self.rest[1..].split_once(quote)?;
        self.rest = rest.trim_start();
        Some(text)
    }

    /// The start of the remaining text, for as long as `is_part` holds. Nothing is consumed.
    fn span(&self, is_part: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|letter| !is_part(letter)).unwrap_or(self.rest.len());
        &self.rest[..end]
    }

    fn is_at_brackets(&self) -> bool {
        self.rest.strip_prefix('?').unwrap_or(self.rest).trim_start().starts_with(['(', '['])
    }

    /// Consumes `token` and the space after it, if it comes next.
    fn eat(&mut self, token: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(token) else { return false };
        self.rest = rest.trim_start();
        true
    }

    fn close(&mut self, token: &str, expected: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(expected)) }
    }

    fn expected(&self, what: &str) -> PatternError {
        match self.rest.chars().next() {
            Some(found) => self.fault(self.rest, format!("expected {what}, not `{found}`")),
            None => self.fault(
                &self.text[self.text.trim_end().len()..],
                format!("expected {what}, but the text ends"),
            ),
        }
    }

    /// `at` is the text from the fault on.
    fn fault(&self, at: &str, why: String) -> PatternError {
        let before = self.text[..self.text.len() - at.len()].rsplit('\n').next().unwrap_or_default();
        let line = format!("{before}{}", at.lines().next().unwrap_or_default());
        PatternError { column: before.chars().count() + 1, why, line }
    }
}

/// `Relu` and `LRN` do, and so does a misspelt `Rleu`; `x`, `skip` and `W1` are names.
fn looks_like_an_operator(word: &str) -> bool {
    word.contains('.')
        || word.starts_with(char::is_uppercase) && (word.contains(char::is_lowercase) || is_standard(word))
}
