//! Pointers in, and failures out.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Why this thread's last failing call failed. The text lasts until its next one.
#[unsafe(no_mangle)]
pub extern "C" fn ts_last_error() -> *const c_char {
    LAST_ERROR.try_with(|error| error.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Frees a string that a function returned as `char *`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ts_string_free(string: *mut c_char) {
    if !string.is_null() {
        drop(unsafe { CString::from_raw(string) });
    }
}

/// Runs `work`, and makes a failure of a panic.
pub fn caught<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err("a bug in tokensieve stopped this call".into()))
}

/// The result of `work`, or else `failed`, with the reason in [`ts_last_error`].
pub fn or<T>(failed: T, work: impl FnOnce() -> Result<T>) -> T {
    caught(work).unwrap_or_else(|error| {
        let reason = CString::new(error.to_string().replace('\0', "\\0")).unwrap_or_default();
        _ = LAST_ERROR.try_with(|last| last.replace(reason));
        failed
    })
}

/// A handle to what `make` makes, or null.
pub fn handle<T>(make: impl FnOnce() -> Result<T>) -> *mut T {
    or(std::ptr::null_mut(), || Ok(Box::into_raw(Box::new(make()?))))
}

/// `handle` is null, or came from [`handle`] and is not used again.
pub unsafe fn free<T>(handle: *mut T) {
    if !handle.is_null() {
        _ = caught(|| {
            drop(unsafe { Box::from_raw(handle) });
            Ok(())
        });
    }
}

pub fn given<T>(handle: Option<T>) -> Result<T> {
    Ok(handle.ok_or("a handle is NULL")?)
}

/// `start` is null or points to `count` items.
pub unsafe fn slice<'a, T>(start: *const T, count: usize) -> Result<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if start.is_null() => Err("an array is NULL".into()),
        _ => Ok(unsafe { std::slice::from_raw_parts(start, count) }),
    }
}

/// Like [`slice`], for items that nothing else uses during the call.
pub unsafe fn slice_mut<'a, T>(start: *mut T, count: usize) -> Result<&'a mut [T]> {
    match count {
        0 => Ok(&mut []),
        _ if start.is_null() => Err("an array is NULL".into()),
        _ => Ok(unsafe { std::slice::from_raw_parts_mut(start, count) }),
    }
}

/// `start` is null or points to a string that ends with a zero.
pub unsafe fn string<'a>(start: *const c_char) -> Result<&'a str> {
    if start.is_null() {
        return Err("a string is NULL".into());
    }
    Ok(unsafe { CStr::from_ptr(start) }.to_str()?)
}
