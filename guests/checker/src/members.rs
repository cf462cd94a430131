//! Declares the classes and their members, before any code is checked.

use super::types::Ty;
use super::{Checker, FieldEntry, Members, Signature, already_defined, inherited};
use cranelift_entity::{EntityRef, PrimaryMap};
use guest_parser::syntax::{Access, Member, MethodDecl, Modifiers, Variable};
use guest_parser::{Result, beyond_limit, error};
use guest_program::{
    Class, ClassId, ClassInfo, Field, FieldId, Method, MethodId, Position, Type, ValueKind,
};

/// Overloads are compared in pairs, so their number is bounded.
const MAX_OVERLOADS: usize = 1000;
/// As on the JVM, where `this` counts once, and a `long` or a `double` twice.
const MAX_PARAMETER_SLOTS: usize = 255;

impl<'s> Checker<'s> {
    pub(super) fn declare_classes(&mut self) -> Result<()> {
        let mut has_public = false;
        for declaration in &self.file.classes {
            let outer = declaration.outer.map(ClassId::new);
            let name = declaration.name;
            let id = self.classes.push(Members { outer, ..Members::default() });
            self.program
                .classes
                .push(ClassInfo { name: name.text.to_owned(), initialisation: None });
            let is_named_so =
                |class: ClassId| self.file.classes[class.index()].name.text == name.text;
            let is_inside_namesake = self.enclosing(id).skip(1).any(is_named_so);
            if self.class_names.insert((outer, name.text), id).is_some() || is_inside_namesake {
                return already_defined("class", name);
            }
            let is_public = outer.is_none() && declaration.modifiers.access == Access::Public;
            if is_public && std::mem::replace(&mut has_public, true) {
                return error(name.position, "a file has at most one public class");
            }
        }
        Ok(())
    }

    pub(super) fn declare_members(&mut self, class: ClassId) -> Result<()> {
        for member in &self.file.classes[class.index()].members {
            match member {
                Member::Field(variable) => self.declare_field(class, variable)?,
                Member::Method(declaration) => self.declare_method(class, declaration)?,
                Member::Initialiser(..) => {}
            }
        }
        Ok(())
    }

    fn declare_field(&mut self, class: ClassId, variable: &'s Variable<'s>) -> Result<()> {
        let ty = self.resolve_type(class, &variable.ty)?;
        let id = self.add_field(class, variable.name.text, ty, variable.modifiers);
        self.fields[id].position = variable.name.position;
        self.fields[id].initialiser = variable.initialiser.as_ref();
        match self.classes[class].fields.insert(variable.name.text, id) {
            Some(_) => already_defined("field", variable.name),
            None => Ok(()),
        }
    }

    pub(super) fn add_field(
        &mut self,
        class: ClassId,
        name: &str,
        ty: Ty,
        modifiers: Modifiers,
    ) -> FieldId {
        self.program.fields.push(Field {
            name: name.to_owned(),
            class,
            ty: ty.erased(),
            is_static: modifiers.is_static,
        });
        self.fields.push(FieldEntry {
            ty,
            modifiers,
            position: Position::default(),
            initialiser: None,
            constant: None,
        })
    }

    fn declare_method(&mut self, class: ClassId, declaration: &'s MethodDecl<'s>) -> Result<()> {
        let MethodDecl { name, modifiers, .. } = *declaration;
        let mut parameters = Vec::new();
        let mut is_main = false;
        for parameter in &declaration.parameters {
            is_main = name.text == "main"
                && parameter.ty.dimensions == 1
                && self.names_class(class, &parameter.ty, Class::String);
            parameters.push(match is_main {
                true => Type::Class(Class::String, 1).into(),
                false => self.resolve_type(class, &parameter.ty)?,
            });
        }
        let result = match &declaration.result {
            Some(ty) => self.resolve_type(class, ty)?,
            None => Ty::Void,
        };
        is_main &= parameters.len() == 1 && result == Ty::Void;
        let is_wide = |ty: &&Ty| matches!(ty.kind(), Some(ValueKind::Long | ValueKind::Double));
        let slots = usize::from(!modifiers.is_static)
            + parameters.len()
            + parameters.iter().filter(is_wide).count();
        if slots > MAX_PARAMETER_SLOTS {
            let message = format!(
                "a method has at most {MAX_PARAMETER_SLOTS} parameters, counting `this`, and a long or double twice"
            );
            return error(name.position, message);
        }

        let overloads = self.classes[class].methods.entry(name.text).or_default();
        let erased = || parameters.iter().map(Ty::erased);
        let clashes = |&other: &MethodId| {
            erased().eq(self.signatures[other].parameters.iter().map(Ty::erased))
        };
        if overloads.iter().any(clashes) {
            return already_defined("method", name);
        }
        if overloads.len() == MAX_OVERLOADS {
            return beyond_limit(
                name.position,
                format!("a method has at most {MAX_OVERLOADS} overloads"),
            );
        }
        overloads.push(MethodId::new(self.signatures.len()));

        let id = self.add_method(class, name.text, modifiers, name.position);
        let method = &mut self.program.methods[id];
        method.annotations.clone_from(&declaration.annotations);
        method.argument_count += parameters.len();
        method.result = (result != Ty::Void).then(|| result.erased());
        self.signatures[id] = Signature {
            parameters,
            result,
            throws: self.resolve_throws(class, &declaration.throws)?,
            access: modifiers.access,
            declaration: Some(declaration),
            delegate: None,
        };
        inherited::check_override(declaration, &self.signatures[id])?;
        if is_main && modifiers.is_static && modifiers.access == Access::Public {
            self.classes[class].main = Some(id);
        }
        Ok(())
    }

    /// Adds a `void` method without parameters or body.
    pub(super) fn add_method(
        &mut self,
        class: ClassId,
        name: &str,
        modifiers: Modifiers,
        position: Position,
    ) -> MethodId {
        self.program.methods.push(Method {
            name: name.to_owned(),
            class,
            is_static: modifiers.is_static,
            is_public: modifiers.access == Access::Public,
            argument_count: usize::from(!modifiers.is_static),
            locals: PrimaryMap::default(),
            result: None,
            body: Vec::new(),
            annotations: Vec::new(),
            position,
        });
        self.signatures.push(Signature {
            parameters: Vec::new(),
            result: Ty::Void,
            throws: Vec::new(),
            access: Access::Package,
            declaration: None,
            delegate: None,
        })
    }

    /// As `java F.java` chooses: the first class if it has a `main`, else the one named after the
    /// file. Failing both, the first that has one.
    pub(super) fn choose_main(&mut self, file_stem: &str) {
        let with_main = || {
            (self.classes.iter())
                .filter(|(_, members)| members.outer.is_none() && members.main.is_some())
        };
        let is_preferred =
            |class| class == ClassId(0) || self.program.classes[class].name == file_stem;
        if let Some((class, members)) =
            with_main().find(|&(class, _)| is_preferred(class)).or(with_main().next())
        {
            (self.main_class, self.program.main) = (class, members.main);
        }
    }
}
