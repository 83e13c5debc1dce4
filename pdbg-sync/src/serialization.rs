//! Serde's traits for the locks, each of which is written and read as its bare content.

use ::parking_lot::lock_api::{RawMutex, RawRwLock};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::parking_lot::metered;
use crate::sync;

macro_rules! deserialize {
    ($lock:ty $(where $raw:ident: $bound:ident)?) => {
        impl<'de, $($raw: $bound,)? T: Deserialize<'de>> Deserialize<'de> for $lock {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                T::deserialize(deserializer).map(Self::new)
            }
        }
    };
}

macro_rules! std_lock {
    ($lock:ty: $acquire:ident) => {
        impl<T: ?Sized + Serialize> Serialize for $lock {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                if let Ok(guard) = self.$acquire() {
                    return T::serialize(&guard, serializer);
                }
                // It is poisoned, and serde's own impl has the error for that.
                self.inner.serialize(serializer)
            }
        }

        deserialize!($lock);
    };
}

macro_rules! parking_lot_lock {
    ($lock:ident<R: $bound:ident>: $acquire:ident) => {
        impl<R: $bound, T: ?Sized + Serialize> Serialize for metered::$lock<R, T> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                T::serialize(&self.$acquire(), serializer)
            }
        }

        deserialize!(metered::$lock<R, T> where R: $bound);
    };
}

std_lock!(sync::Mutex<T>: lock);
std_lock!(sync::RwLock<T>: read);
parking_lot_lock!(Mutex<R: RawMutex>: lock);
parking_lot_lock!(ReentrantMutex<R: RawMutex>: lock);
parking_lot_lock!(RwLock<R: RawRwLock>: read);
