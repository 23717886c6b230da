//! Evaluates a term from left to right. The first fault ends it.

use super::{Fault, Meter, Names, Value, syntax::Term};

pub(super) struct Evaluation<'a> {
    pub(super) names: Names<'a>,
    pub(super) locals: Vec<Value>,
    pub(super) meter: &'a mut Meter,
}

impl Evaluation<'_> {
    pub(super) fn value(&mut self, term: &Term) -> Result<Value, Fault> {
        self.meter.steps(1)?;
        match term {
            Term::Literal(value) => Ok(value.clone()),
            Term::Name(name) => (self.names)(name).ok_or_else(|| Fault::Field(name.clone())),
            Term::Local(index) => Ok(self.locals[*index].clone()),
            Term::List(terms) => Value::list(self.values(terms)?),
            Term::Map(entries) => self.map(entries),
            Term::Field(map, name) => {
                self.field(map, name)?.ok_or_else(|| Fault::Field(name.clone()))
            }
            Term::Has(map, name) => Ok(Value::Bool(self.field(map, name)?.is_some())),
            Term::If(terms) => {
                let [condition, then, otherwise] = &**terms;
                let chosen = if self.value(condition)?.truth()? { then } else { otherwise };
                self.value(chosen)
            }
            Term::Logic { decided_by, sides } => {
                for side in sides.iter() {
                    if self.value(side)?.truth()? == *decided_by {
                        return Ok(Value::Bool(*decided_by));
                    }
                }
                Ok(Value::Bool(!decided_by))
            }
            Term::Search { decided_by, over, test } => {
                for item in self.range(over)?.items()? {
                    if self.with(item, test)?.truth()? == *decided_by {
                        return Ok(Value::Bool(*decided_by));
                    }
                }
                Ok(Value::Bool(!decided_by))
            }
            Term::Collect { over, keep, give } => self.collect(over, keep.as_deref(), give),
            Term::Call(function, terms) => {
                let arguments = self.values(terms)?;
                function(&arguments, self.meter)
            }
        }
    }

    fn values(&mut self, terms: &[Term]) -> Result<Vec<Value>, Fault> {
        terms.iter().map(|term| self.value(term)).collect()
    }

    fn map(&mut self, entries: &[(Term, Term)]) -> Result<Value, Fault> {
        // A map's smallest allocation has room for several fields.
        self.meter.steps(8)?;
        let mut fields = Vec::new();
        for (key, value) in entries {
            let key = self.value(key)?;
            self.meter.bytes(key.text()?.len())?;
            fields.push((key.spelled()?, self.value(value)?));
        }
        Value::map(fields)
    }

    fn field(&mut self, map: &Term, name: &str) -> Result<Option<Value>, Fault> {
        self.meter.bytes(name.len())?;
        Ok(self.value(map)?.fields()?.get(name).cloned())
    }

    fn collect(&mut self, over: &Term, keep: Option<&Term>, give: &Term) -> Result<Value, Fault> {
        let mut kept = Vec::new();
        for item in self.range(over)?.items()? {
            if keep.map_or(Ok(true), |keep| self.with(item, keep)?.truth())? {
                kept.push(self.with(item, give)?);
            }
        }
        Value::list(kept)
    }

    /// What a loop goes over: a list's items, or a map's keys in order.
    fn range(&mut self, over: &Term) -> Result<Value, Fault> {
        match self.value(over)? {
            Value::Map(fields, _) => {
                self.meter.steps(fields.len())?;
                Value::list(fields.keys().cloned().map(Value::Text))
            }
            list => Ok(list),
        }
    }

    fn with(&mut self, local: &Value, term: &Term) -> Result<Value, Fault> {
        self.locals.push(local.clone());
        let value = self.value(term);
        self.locals.pop();
        value
    }
}
