//! A MAGMA queue: a device, a stream on it, and handles for the program's own use.

use crate::backend::cuda::{self, CudaStream, Handles};
use crate::core::{Error, Result};
use std::alloc::{Layout, alloc};
use std::ffi::c_void;

/// Neither an address nor a pair of small integers, so no queue of MAGMA's starts with it.
const TAG: u64 = u64::from_be_bytes(*b"GabbroQ!");

/// The stream and handles that a program passes to a queue. A null stream is the default stream.
#[derive(Clone, Copy, Default)]
pub struct UserHandles {
    pub stream: *mut c_void,
    pub cublas: *mut c_void,
    pub cusparse: *mut c_void,
}

#[repr(C)]
pub struct Queue {
    tag: u64,
    ordinal: usize,
    user: UserHandles,
    /// Dropped before the stream that they are set to.
    handles: Handles,
    /// `None` where there is no GPU.
    stream: Option<CudaStream>,
}

impl Queue {
    /// Takes a stream from the pool unless one is given.
    ///
    /// # Safety
    /// The stream and handles in `user` belong to device `ordinal`, and outlive the queue.
    pub unsafe fn create(ordinal: usize, user: Option<UserHandles>) -> Result<Box<Self>> {
        let device = cuda::start()?.map(|cuda| cuda.device(ordinal)).transpose()?;
        let stream = device.map(|device| match user {
            None => device.blocking_stream(),
            // SAFETY: the stream and the handles belong to `device`, and outlive the queue.
            Some(user) => unsafe {
                let stream = device.borrow_stream(user.stream.cast());
                Handles::adopt(&stream, user.cublas, user.cusparse).map(|()| stream)
            },
        });
        let (user, stream) = (user.unwrap_or_default(), stream.transpose()?);
        // SAFETY: the layout's size is not 0. `Box::new` would abort if the allocation failed.
        let ptr = unsafe { alloc(Layout::new::<Self>()) }.cast::<Self>();
        if ptr.is_null() {
            return Err(Error::HostAlloc { bytes: size_of::<Self>() });
        }
        // SAFETY: `ptr` is a new allocation with the layout that `Box` expects.
        unsafe {
            ptr.write(Self { tag: TAG, ordinal, user, handles: Handles::default(), stream });
            Ok(Box::from_raw(ptr))
        }
    }

    /// `None` for null and for a queue of a real MAGMA.
    ///
    /// # Safety
    /// `ptr` is null or a live queue, of ours or of MAGMA's.
    #[inline]
    pub unsafe fn recognize<'a>(ptr: *const Self) -> Option<&'a Self> {
        // SAFETY: both kinds of queue have at least eight bytes, and only ours starts with `TAG`.
        unsafe { (!ptr.is_null() && ptr.cast::<u64>().read_unaligned() == TAG).then(|| &*ptr) }
    }

    pub fn ordinal(&self) -> usize {
        self.ordinal
    }

    pub fn raw_stream(&self) -> *mut c_void {
        self.stream.as_ref().map_or(self.user.stream, |stream| stream.raw().cast())
    }

    pub fn cublas(&self) -> Result<*mut c_void> {
        self.get_handle(self.user.cublas, Handles::cublas)
    }

    pub fn cusparse(&self) -> Result<*mut c_void> {
        self.get_handle(self.user.cusparse, Handles::cusparse)
    }

    fn get_handle(
        &self,
        user: *mut c_void,
        create: fn(&Handles, &CudaStream) -> Result<*mut c_void>,
    ) -> Result<*mut c_void> {
        match &self.stream {
            Some(stream) if user.is_null() => create(&self.handles, stream),
            _ => Ok(user),
        }
    }
}
