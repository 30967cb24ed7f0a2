# Marks the headers' plain comments as documentation, since Doxygen passes over any others.

# The opening comment describes the file.
1i/// @file
s|^// Generated from .*|///|

s|^( *)// # Safety$|\1/// **Safety:**|
s|^( *)// |\1/// |
s|^( *)//$|\1///|
s|([;,])  // |\1  ///< |

# Breathe cannot show an anonymous union, so its members are listed with the struct's.
/^  __extension__ union \{$/,/^  \};$/ {
  /^  [^ ]/d
  s|;$|; ///< A member of an anonymous union.|
}

# Inherited constructors would be listed again in each class, under the base's name.
/^  using Object::Object;$/d
