//! The column types that Parquet lacks, and that Arrow writers record in the file's metadata.

use base64::Engine;
use parquet::file::metadata::FileMetaData;
use polars_arrow_format::ipc::planus::ReadAsRoot;
use polars_arrow_format::ipc::{self, FieldRef, MessageHeaderRef, MessageRef, TypeRef};
use rustc_hash::FxHashMap;

use crate::table::text::LevelOrder;
use crate::table::warning::TimeUnit;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ArrowType {
    Categorical(LevelOrder),
    Duration(TimeUnit),
}

/// Returns the categorical and duration fields by name, or `None` without a valid Arrow schema.
pub(super) fn read_arrow_types(metadata: &FileMetaData) -> Option<FxHashMap<String, ArrowType>> {
    let find_entry = |key: &str| metadata.key_value_metadata()?.iter().find(|entry| entry.key == key);
    let bytes = base64::prelude::BASE64_STANDARD.decode(find_entry("ARROW:schema")?.value.as_ref()?).ok()?;
    // An IPC message starts with a continuation marker and a 4-byte length.
    let message = bytes.strip_prefix(&[0xff; 4]).unwrap_or(&bytes).get(4..)?;
    let MessageHeaderRef::Schema(schema) = MessageRef::read_as_root(message).ok()?.header().ok()?? else {
        return None;
    };
    // In pandas and R the user chooses the order of any categorical. Other writers use an unordered
    // dictionary only for compression, in order of first appearance.
    let has_declared_categories = find_entry("pandas").or(find_entry("r")).is_some();
    let classify_field = |field: FieldRef| {
        let arrow_type = match (field.dictionary().ok()?, field.type_().ok()??) {
            (Some(dictionary), _) if dictionary.is_ordered().ok()? => {
                ArrowType::Categorical(LevelOrder::Ordinal)
            }
            (Some(_), _) if has_declared_categories => ArrowType::Categorical(LevelOrder::Categorical),
            (_, TypeRef::Duration(duration)) => ArrowType::Duration(match duration.unit().ok()? {
                ipc::TimeUnit::Second => TimeUnit::Seconds,
                ipc::TimeUnit::Millisecond => TimeUnit::Milliseconds,
                ipc::TimeUnit::Microsecond => TimeUnit::Microseconds,
                ipc::TimeUnit::Nanosecond => TimeUnit::Nanoseconds,
            }),
            _ => return None,
        };
        Some((field.name().ok()??.to_owned(), arrow_type))
    };
    Some(schema.fields().ok()??.iter().filter_map(|field| classify_field(field.ok()?)).collect())
}
