//! Narrows CEL's syntax tree to the subset that harnesses may use.

use std::collections::BTreeSet;

use cel::{
    common::ast::{
        CallExpr, ComprehensionExpr, EntryExpr, Expr, IdedExpr, LiteralValue, operators,
    },
    parser::PrattParser,
};

use super::{
    Value,
    functions::{self, Function},
};

const MAX_SOURCE_BYTES: usize = 4096;
const MAX_DEPTH: u16 = 32;

#[derive(Debug)]
pub(super) enum Term {
    Literal(Value),
    Name(String),
    /// A loop's variable, counted from the outermost loop.
    Local(usize),
    List(Vec<Term>),
    Map(Vec<(Term, Term)>),
    Field(Box<Term>, String),
    Has(Box<Term>, String),
    /// A condition, and the terms for true and for false.
    If(Box<[Term; 3]>),
    /// `||` if decided by true, and `&&` if by false.
    Logic {
        decided_by: bool,
        sides: Box<[Term; 2]>,
    },
    /// `exists` if decided by true, and `all` if by false.
    Search {
        decided_by: bool,
        over: Box<Term>,
        test: Box<Term>,
    },
    /// `map` and `filter`.
    Collect {
        over: Box<Term>,
        keep: Option<Box<Term>>,
        give: Box<Term>,
    },
    Call(Function, Vec<Term>),
}

/// Why text is not an expression.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidExpression {
    /// It is too long.
    #[error("the expression is longer than {MAX_SOURCE_BYTES} bytes")]
    TooLong,
    /// It is nested too deeply.
    #[error("the expression is nested more than {MAX_DEPTH} deep")]
    TooDeep,
    /// It is not CEL.
    #[error("the expression is not CEL: {0}")]
    Syntax(String),
    /// It has a literal of another type.
    #[error("a literal must be an integer, string, boolean or null; write 0.5 as fromJson('0.5')")]
    Literal,
    /// It calls something that is not in the subset.
    #[error("there is no function {0:?} with these arguments")]
    Function(String),
    /// It uses other syntax that is not in the subset.
    #[error("messages and exists_one cannot be used")]
    Unsupported,
}

/// The term, and the names that it reads.
pub(super) fn parse(source: &str) -> Result<(Term, BTreeSet<String>), InvalidExpression> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(InvalidExpression::TooLong);
    }
    let parser = PrattParser::new().max_recursion_depth(MAX_DEPTH);
    let tree = parser.parse(source).map_err(|errors| {
        InvalidExpression::Syntax(errors.errors.into_iter().take(1).map(|it| it.msg).collect())
    })?;
    let mut narrowing = Narrowing::default();
    Ok((narrowing.term(&tree)?, narrowing.inputs))
}

#[derive(Default)]
struct Narrowing<'a> {
    inputs: BTreeSet<String>,
    locals: Vec<&'a str>,
    depth: u16,
}

impl<'a> Narrowing<'a> {
    fn term(&mut self, tree: &'a IdedExpr) -> Result<Term, InvalidExpression> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(InvalidExpression::TooDeep);
        }
        let term = match &tree.expr {
            Expr::Literal(literal) => Term::Literal(constant(literal)?),
            Expr::Ident(name) => self.name(name),
            Expr::List(list) => Term::List(self.terms(&list.elements)?),
            Expr::Map(map) => {
                let entries = map.entries.iter().map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(it) => Ok((self.term(&it.key)?, self.term(&it.value)?)),
                    EntryExpr::StructField(_) => Err(InvalidExpression::Unsupported),
                });
                Term::Map(entries.collect::<Result<_, _>>()?)
            }
            Expr::Select(select) => {
                let make = if select.test { Term::Has } else { Term::Field };
                make(self.term(&select.operand)?.into(), select.field.clone())
            }
            Expr::Call(call) => self.call(call)?,
            Expr::Comprehension(expansion) => self.repetition(expansion)?,
            Expr::Struct(_) | Expr::Unspecified => return Err(InvalidExpression::Unsupported),
        };
        self.depth -= 1;
        Ok(term)
    }

    fn terms(
        &mut self,
        trees: impl IntoIterator<Item = &'a IdedExpr>,
    ) -> Result<Vec<Term>, InvalidExpression> {
        trees.into_iter().map(|tree| self.term(tree)).collect()
    }

    fn name(&mut self, name: &str) -> Term {
        if let Some(index) = self.locals.iter().rposition(|local| *local == name) {
            return Term::Local(index);
        }
        self.inputs.insert(name.into());
        Term::Name(name.into())
    }

    fn call(&mut self, call: &'a CallExpr) -> Result<Term, InvalidExpression> {
        let unknown = || InvalidExpression::Function(call.func_name.clone());
        let terms = self.terms(call.target.as_deref().into_iter().chain(&call.args))?;
        Ok(match &*call.func_name {
            operators::CONDITIONAL => Term::If(terms.try_into().map_err(|_| unknown())?),
            name @ (operators::LOGICAL_AND | operators::LOGICAL_OR) => Term::Logic {
                decided_by: name == operators::LOGICAL_OR,
                sides: terms.try_into().map_err(|_| unknown())?,
            },
            name => Term::Call(functions::find(name, terms.len()).ok_or_else(unknown)?, terms),
        })
    }

    /// Undoes the parser's expansion of a macro into a fold, which would copy its list at each step.
    fn repetition(&mut self, fold: &'a ComprehensionExpr) -> Result<Term, InvalidExpression> {
        let over = self.term(&fold.iter_range)?.into();
        self.locals.push(&fold.iter_var);
        let term = match (&fold.accu_init.expr, arguments(&fold.loop_step)) {
            (Expr::Literal(LiteralValue::Boolean(start)), [_, test]) => {
                Term::Search { decided_by: !*start.inner(), over, test: self.term(test)?.into() }
            }
            (Expr::List(_), [keep, append, _]) => {
                let keep = Some(self.term(keep)?.into());
                Term::Collect { over, keep, give: self.appended(append)?.into() }
            }
            (Expr::List(_), _) => {
                Term::Collect { over, keep: None, give: self.appended(&fold.loop_step)?.into() }
            }
            _ => return Err(InvalidExpression::Unsupported),
        };
        self.locals.pop();
        Ok(term)
    }

    /// The `item` of `list + [item]`.
    fn appended(&mut self, append: &'a IdedExpr) -> Result<Term, InvalidExpression> {
        match arguments(append) {
            [_, IdedExpr { expr: Expr::List(list), .. }] if list.elements.len() == 1 => {
                self.term(&list.elements[0])
            }
            _ => Err(InvalidExpression::Unsupported),
        }
    }
}

fn arguments(tree: &IdedExpr) -> &[IdedExpr] {
    if let Expr::Call(call) = &tree.expr { &call.args } else { &[] }
}

fn constant(literal: &LiteralValue) -> Result<Value, InvalidExpression> {
    match literal {
        LiteralValue::Null => Ok(Value::Null),
        LiteralValue::Boolean(truth) => Ok(Value::Bool(*truth.inner())),
        LiteralValue::Int(int) => Ok(Value::Int(*int.inner())),
        LiteralValue::String(text) => Ok(text.inner().into()),
        _ => Err(InvalidExpression::Literal),
    }
}
