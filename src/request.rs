//! Labels for single requests.

use std::fmt::Display;

/// Labels the request that is running, as with its route or id. The report shows that beside each of the
/// slowest requests.
///
/// ```
/// #[pdbg::probe(request)]
/// fn item(id: u64) -> u64 {
///     pdbg::label_request(format_args!("GET /item/{id}"));
///     id * id
/// }
/// assert_eq!(item(7), 49);
/// ```
///
/// The label is formatted only while requests are being traced, and is cut at 126 bytes. A later one
/// replaces it. It is saved in reports, so leave secrets out of it.
#[inline(always)]
pub fn label_request(label: impl Display) {
    cfg_select! {
        feature = "enabled" => { pdbg_core::label_request(&label) }
        _ => { _ = label }
    }
}
