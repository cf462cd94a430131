//! Where a program's fields and classes are in the heap. Known without a heap, on any host.

use cranelift_entity::PrimaryMap;
use guest_flags::Flags;
use guest_program::{Class, ClassId, FieldId, Primitive, Program, ShapeId, Type};
use guest_references::{self as heap, Classes, RefWidth};
use rustc_hash::FxHashMap;

#[derive(Clone, Debug)]
pub struct Layout {
    pub classes: Classes,
    /// From the start of the object, or of the statics.
    pub field_offsets: PrimaryMap<FieldId, u32>,
    /// The class word of each shape's objects.
    pub class_of: PrimaryMap<ShapeId, heap::ClassId>,
    pub(super) statics: heap::ClassId,
    pub(super) type_of: FxHashMap<heap::ClassId, Type>,
}

impl Layout {
    pub fn new(program: &Program, flags: &Flags) -> Self {
        let mut classes = Classes::new(match flags.compressed_references {
            true => RefWidth::Compressed,
            false => RefWidth::Full,
        });
        let mut static_fields = Vec::new();
        let mut instance_fields =
            PrimaryMap::<ClassId, _>::from(vec![Vec::new(); program.classes.len()]);
        for (id, field) in program.fields.iter() {
            match field.is_static {
                true => static_fields.push(id),
                false => instance_fields[field.class].push(id),
            }
        }
        let mut field_offsets = PrimaryMap::from(vec![0; program.fields.len()]);
        let mut define = |fields: &Vec<FieldId>| {
            let kinds: Vec<_> =
                (fields.iter()).map(|&field| heap_kind(program.fields[field].ty)).collect();
            let (class, offsets) = classes.define_instance(&kinds);
            for (&field, offset) in fields.iter().zip(offsets) {
                field_offsets[field] = offset;
            }
            class
        };
        let statics = define(&static_fields);
        let declared: PrimaryMap<ClassId, _> = instance_fields.values().map(define).collect();

        let class_of: PrimaryMap<ShapeId, _> = (program.shapes.values())
            .map(|&ty| match (ty.element(), ty) {
                (Some(element), _) => classes.define_array(heap_kind(element)),
                (None, Type::Class(Class::Declared(class), _)) => declared[class],
                (None, Type::Class(Class::Reference(kind), _)) => heap::ClassId::reference(kind),
                (None, Type::Class(Class::ReferenceQueue, _)) => heap::ClassId::QUEUE,
                (None, Type::OBJECT) => heap::ClassId::OBJECT,
                // No object is of just this class, but a test against it needs a number.
                (None, _) => classes.define_instance(&[]).0,
            })
            .collect();
        let type_of = (class_of.values().copied()).zip(program.shapes.values().copied()).collect();
        Self { classes, field_offsets, class_of, statics, type_of }
    }
}

pub fn heap_kind(ty: Type) -> heap::Kind {
    match ty.primitive() {
        Some(Primitive::Boolean | Primitive::Byte) => heap::Kind::I8,
        Some(Primitive::Short) => heap::Kind::I16,
        Some(Primitive::Char) => heap::Kind::U16,
        Some(Primitive::Int) => heap::Kind::I32,
        Some(Primitive::Long) => heap::Kind::I64,
        Some(Primitive::Float) => heap::Kind::F32,
        Some(Primitive::Double) => heap::Kind::F64,
        None => heap::Kind::Ref,
    }
}
