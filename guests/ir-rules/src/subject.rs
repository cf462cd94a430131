//! The names that can follow a node such as `STORE_OF_FIELD`. Any other would match nothing, and
//! make `failOn` pass for ever.

use std::collections::BTreeSet;

use guest_program::{Primitive, Program};

/// The names that only a back end knows.
pub trait Vocabulary {
    fn has_machine_node(&self, name: &str) -> bool;
    fn has_instruction(&self, mnemonic: &str) -> bool;
}

/// What a node's argument names.
#[derive(Clone, Copy)]
pub enum Subject {
    LoadedField,
    StoredField,
    LoadedClass,
    StoredClass,
    Instance,
    ArrayElement,
    Method,
    MachineNode,
    Instruction,
}

/// All that a rule can name, as the dumps spell it.
pub struct Names<'a> {
    back_ends: &'a dyn Vocabulary,
    fields: BTreeSet<&'a str>,
    classes_with_fields: BTreeSet<&'a str>,
    classes: BTreeSet<&'a str>,
    /// Of the arrays that the program makes.
    elements: BTreeSet<String>,
    /// With and without the class.
    methods: BTreeSet<String>,
}

impl<'a> Names<'a> {
    pub fn new(program: &'a Program, back_ends: &'a dyn Vocabulary) -> Self {
        let fields = || program.fields.values();
        let classes: BTreeSet<_> =
            program.classes.values().map(|class| &*class.name).chain(["Object"]).collect();
        let simple = Primitive::ALL.map(Primitive::name).into_iter().chain(classes.iter().copied());
        let made = (program.shapes.values())
            .flat_map(|ty| std::iter::successors(ty.element(), |ty| ty.element()));
        Self {
            back_ends,
            fields: fields().map(|field| &*field.name).collect(),
            classes_with_fields: (fields().filter(|field| is_written(&field.name)))
                .map(|field| &*program.classes[field.class].name)
                .collect(),
            elements: simple
                .map(str::to_owned)
                .chain(made.map(|ty| program.type_name(ty)))
                .collect(),
            classes,
            methods: (program.methods.iter())
                .flat_map(|(id, method)| [method.name.clone(), program.method_name(id)])
                .collect(),
        }
    }

    /// Why a node of this subject can never have this name.
    pub fn objection(&self, subject: Subject, name: &str) -> Option<String> {
        let among = |what: &str, names: Vec<&str>| {
            let similarity = |other: &str| strsim::jaro(name, other);
            let nearest = names.iter().max_by(|a, b| similarity(a).total_cmp(&similarity(b)));
            let hint = nearest
                .filter(|other| similarity(other) > 0.7)
                .map(|other| format!("; did you mean `{other}`?"));
            Some(format!("the program has no {what} `{name}`{}", hint.unwrap_or_default()))
        };
        match subject {
            Subject::LoadedField if name == "referent" => None,
            Subject::LoadedClass if name == "Reference" => None,
            Subject::LoadedField | Subject::StoredField if !self.fields.contains(name) => {
                among("field", self.fields.iter().copied().collect())
            }
            Subject::LoadedClass | Subject::StoredClass
                if !self.classes_with_fields.contains(name) =>
            {
                among("class with fields named", self.classes_with_fields.iter().copied().collect())
            }
            Subject::Instance if !self.classes.contains(name) => {
                among("class", self.classes.iter().copied().collect())
            }
            Subject::ArrayElement if !self.elements.contains(name) => {
                among("element type", self.elements.iter().map(String::as_str).collect())
            }
            Subject::Method if !self.methods.contains(name) => {
                among("method", self.methods.iter().map(String::as_str).collect())
            }
            Subject::MachineNode if !self.back_ends.has_machine_node(name) => {
                Some(format!("no back end has the IRNode.MACH_NODE `{name}`"))
            }
            Subject::Instruction if !self.back_ends.has_instruction(name) => {
                Some(format!("no back end has the IRNode.INSTRUCTION `{name}`"))
            }
            _ => None,
        }
    }
}

/// Whether the source declares it, and not the checker.
fn is_written(name: &str) -> bool {
    !name.starts_with('<')
}
